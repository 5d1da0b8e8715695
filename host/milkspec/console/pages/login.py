"""Logging in and out."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from milkspec.console.access import Access
from milkspec.console.guard import COOKIE
from milkspec.console.rendering import go_to, render

router = APIRouter()


@router.get("/login")
def ask(request: Request) -> Response:
    if not request.app.state.access.has_password:
        return go_to("/")
    return render(request, "login.html")


@router.post("/login")
def log_in(request: Request, password: Annotated[str, Form()] = "") -> Response:
    access: Access = request.app.state.access
    response = go_to("/")
    if access.has_password:
        token = access.log_in(password, request.client.host if request.client else "")
        is_secure = request.url.scheme == "https"
        response.set_cookie(COOKIE, token, httponly=True, secure=is_secure, samesite="lax")
    return response


@router.post("/logout")
def log_out(request: Request) -> Response:
    request.app.state.access.log_out(request.cookies.get(COOKIE, ""))
    response = go_to("/login")
    response.delete_cookie(COOKIE)
    return response
