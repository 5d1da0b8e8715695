"""From a template to a response. Every value is escaped."""

from collections.abc import Mapping
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Depends, Form, Request
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.datastructures import FormData

from milkspec.console import wording
from milkspec.console.access import DeniedError
from milkspec.console.background import Background
from milkspec.console.state import ConsoleState
from milkspec.console.steps import head_without_past, next_step
from milkspec.output.quantities import Quantity
from milkspec.output.templating import templates_of


async def _console_of(request: Request) -> ConsoleState:
    console: ConsoleState = request.app.state.console
    return console


async def _background_of(request: Request) -> Background:
    background: Background = request.app.state.background
    return background


async def _form_of(request: Request) -> FormData:
    return await request.form()


async def _require_password(request: Request) -> None:
    """Where there is a password, the guard has admitted only those who gave it."""
    if not request.app.state.access.has_password:
        raise DeniedError(
            "This needs the console's password. To choose one, open the link that "
            "`milkspec serve` printed."
        )


TheConsole = Annotated[ConsoleState, Depends(_console_of)]
TheBackground = Annotated[Background, Depends(_background_of)]
TheForm = Annotated[FormData, Depends(_form_of)]
Field = Annotated[str, Form()]
Tick = Annotated[bool, Form()]
NeedsPassword = Depends(_require_password)  # for whatever enrols, shows a key or gives a backup


def link(path: str, query: Mapping[str, Any] | None = None, /, **more: Any) -> str:
    """Whatever is empty is left out."""
    given = {name: value for name, value in {**(query or {}), **more}.items() if value}
    return f"{path}?{urlencode(given, doseq=True)}" if given else path


_TEMPLATES = templates_of(__package__)
_TEMPLATES.globals.update(link=link, say=wording, quantity=Quantity.of)


def render(request: Request, template: str, code: int = 200, /, **values: Any) -> HTMLResponse:
    state = request.app.state
    shared = {
        "section": request.scope["path"].split("/")[1],
        "problem": state.console.problem,
        "has_login": state.access.has_password,
        "next_step": lambda: next_step(state.console, state.background, state.access.has_password),
        "head_without_past": lambda: head_without_past(state.console, state.background),
    }
    return HTMLResponse(_TEMPLATES.get_template(template).render(shared | values), code)


def go_to(path: str, /, **query: Any) -> RedirectResponse:
    return RedirectResponse(link(path, query), 303)
