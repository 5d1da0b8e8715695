"""Checks: a head's hold, the tasks that it needs, its control charts and its log."""

from typing import Any

from fastapi import APIRouter, Request, Response

from milkspec.console.figures import control_figure
from milkspec.console.pages import check_tasks
from milkspec.console.pages.intake import chosen_head
from milkspec.console.rendering import Field, TheConsole, go_to, render
from milkspec.console.state import ConsoleState
from milkspec.quality.charts import control_charts
from milkspec.quality.holds import clear_hold, lacks_transfer
from milkspec.quality.log import head_log
from milkspec.quality.tasks import tasks_of
from milkspec.records.accountability import checked_who_and_why

router = APIRouter(prefix="/checks")
router.include_router(check_tasks.router)
_LOG_LINES = 10


@router.get("")
def checks(request: Request, console: TheConsole, head: str = "") -> Response:
    """Unless a head is named, it opens on one that is on hold."""
    heads = console.home.heads()
    chosen = chosen_head(request, console, heads, head or next(iter(_held(console)), ""))
    parts = _state(console, chosen) | _history(console, chosen) if chosen else {"head": None}
    return render(request, "checks.html", heads=heads, **parts)


@router.get("/{head}/state")
def state(request: Request, console: TheConsole, head: str) -> Response:
    return render(request, "checks_state.html", **_state(console, console.home.choose_head(head)))


@router.get("/{head}/history")
def history(request: Request, console: TheConsole, head: str) -> Response:
    return render(
        request, "checks_history.html", **_history(console, console.home.choose_head(head))
    )


@router.get("/{head}/log")
def log(request: Request, console: TheConsole, head: str) -> Response:
    lines = head_log(console.store, console.home.choose_head(head))
    return render(request, "checks_log.html", head=head, log=lines)


@router.post("/{head}/clear")
def clear(
    console: TheConsole,
    head: str,
    hold: Field,
    who: Field = "",
    why: Field = "",
) -> Response:
    checked_who_and_why(who, why)
    with console.reach(head) as remote:
        clear_hold(console.store, remote, who, why, hold)
    return go_to("/checks", head=head)


def _held(console: ConsoleState) -> list[str]:
    return [screen.head for screen in console.screens() if screen.status and screen.status["hold"]]


def _state(console: ConsoleState, head: str) -> dict[str, Any]:
    screen = console.screen(head)
    return {
        "head": head,
        "screen": screen,
        "others_held": [name for name in _held(console) if name != head],
        "lacks_transfer": screen.status and lacks_transfer(screen.status),
    }


def _history(console: ConsoleState, head: str) -> dict[str, Any]:
    home, store, status = console.home, console.store, console.screen(head).status
    charts, lines = control_charts(home, store, head), head_log(store, head)
    return {
        "head": head,
        "tasks": tasks_of(home, store, status, charts) if status and status["model"] else None,
        "has_others": len(home.heads()) > 1,
        "charts": [{"chart": chart, "figure": control_figure(chart)} for chart in charts],
        "log": lines[:_LOG_LINES],
        "log_length": len(lines),
    }
