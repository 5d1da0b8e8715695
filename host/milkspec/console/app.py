"""The console as a web application."""

from collections.abc import Collection

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from milkspec.charts.plot import STYLE
from milkspec.console.access import Access, DeniedError, ThrottledError
from milkspec.console.background import Background
from milkspec.console.guard import Guard
from milkspec.console.head_view import UnavailableError
from milkspec.console.pages import (
    calibrate,
    checks,
    head_setup,
    heads,
    intake,
    lab,
    login,
    models,
    register,
    rehearsal,
    results,
    setup,
    shifts,
    suppliers,
)
from milkspec.console.phones import Phones
from milkspec.console.rendering import render
from milkspec.console.state import ConsoleState
from milkspec.records.database import DatabaseError
from milkspec_head.errors import MilkspecError

_PAGES = (
    *(intake, results, suppliers, register, shifts, checks, heads),
    *(login, setup, head_setup, rehearsal, calibrate, lab, models),
)
_CODES: dict[type, int] = {
    UnavailableError: 409,
    DeniedError: 403,
    ThrottledError: 429,
    DatabaseError: 503,
}


def console_app(
    console: ConsoleState,
    background: Background,
    access: Access,
    phones: Phones,
    names: Collection[str],
) -> ASGIApp:
    app = FastAPI(openapi_url=None)
    app.state.console, app.state.background, app.state.access = console, background, access
    app.state.phones = phones
    for part in _PAGES:
        app.include_router(part.router)
    app.get("/static/charts.css")(lambda: Response(str(STYLE), media_type="text/css"))
    app.mount("/static", StaticFiles(packages=[(__package__, "static")]))
    for kind in (MilkspecError, OSError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _explain)
    return Guard(app, access, names)


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        code = error.status_code
        words = "There is no such page." if code == 404 else str(error.detail)
    elif isinstance(error, RequestValidationError):
        code, words = 400, f"Check the {str(error.errors()[0]['loc'][-1]).replace('_', ' ')}."
    elif isinstance(error, OSError):
        code, words = 503, f"This computer could not read or write a file: {error.strerror}."
    else:
        code, words = _CODES.get(type(error), 400), str(error)
    # Anybody may ask for a static file, and a page would tell them of the broker or the database.
    is_public = request.scope["path"].startswith("/static/")
    if is_public or request.headers.get("accept") == "text/plain":
        return Response(words, code, media_type="text/plain")
    return render(request, "problem.html", code, words=words)
