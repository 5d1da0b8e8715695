"""The password: choosing it, and logging in and out."""

import re

from fastapi import APIRouter, Request, Response

from milkspec.console.access import MIN_PASSWORD_CHARACTERS, Access
from milkspec.console.guard import COOKIE
from milkspec.console.rendering import Field, go_to, render
from milkspec_head.errors import MilkspecError

router = APIRouter()
_OWN_PAGE = re.compile(r"/\w[!-~]*")  # never //elsewhere


@router.get("/login")
def ask(request: Request, then: str = "") -> Response:
    if not request.app.state.access.has_password:
        return go_to("/")
    return render(request, "login.html", then=then)


@router.post("/login")
def log_in(request: Request, password: Field = "", then: Field = "") -> Response:
    access: Access = request.app.state.access
    response = go_to(then if _OWN_PAGE.fullmatch(then) else "/")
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


@router.get("/password")
def ask_for_a_new_one(request: Request, code: str = "") -> Response:
    access: Access = request.app.state.access
    if access.has_password:
        return go_to("/")
    code = code if access.accepts_code(code) else ""
    return render(request, "password.html", code=code, shortest=MIN_PASSWORD_CHARACTERS)


@router.post("/password")
def choose(request: Request, code: Field = "", password: Field = "", again: Field = "") -> Response:
    if password != again:
        raise MilkspecError("The two passwords are not the same: type them again.")
    request.app.state.access.choose_password(code, password)
    return log_in(request, password, "/setup")
