"""Heads and their health."""

from typing import Any

from fastapi import APIRouter, Request, Response

from milkspec.console.rendering import TheConsole, render
from milkspec.console.state import ConsoleState
from milkspec.fleet.key_history import retired_heads
from milkspec.fleet.model_store import ModelStore

router = APIRouter(prefix="/heads")
_SET_ASIDE_SHOWN = 10
_GAPS_SHOWN = 50


@router.get("")
def heads(request: Request, console: TheConsole) -> Response:
    store = console.store
    refused = {"refused": store.set_aside(_SET_ASIDE_SHOWN), "total": store.set_aside_count()}
    lost = [gap for gap in store.gaps() if gap.lost]
    return render(request, "heads.html", **_health(console), **refused, lost=lost, most=_GAPS_SHOWN)


@router.get("/health")
def health(request: Request, console: TheConsole) -> Response:
    return render(request, "heads_health.html", **_health(console))


def _health(console: ConsoleState) -> dict[str, Any]:
    screens, stored = console.screens(), console.store.heads()
    enrolled = {screen.head for screen in screens}
    known = enrolled | set(retired_heads(console.home))
    models = {screen.status["model"] for screen in screens if screen.status}
    name_of = ModelStore(console.home).name_of
    return {
        "model_names": {model: name_of(model) for model in models if model},
        "screens": screens,
        "stored": {head.name: head for head in stored if head.verified},
        "strangers": [head.name for head in stored if head.name not in known],
    }
