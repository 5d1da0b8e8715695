"""Stands before every request: other sites, strangers and oversized bodies stop here."""

import ipaddress
from collections.abc import Collection
from urllib.parse import quote, urlencode, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from milkspec.console.access import Access

COOKIE = "milkspec_session"
# In bytes, by the path that takes the file.
UPLOAD_LIMITS = {
    "/models/upload": 64_000_000,
    "/calibrate/lab/upload": 2_000_000,
    "/suppliers/register/upload": 8_000_000,
}
MAX_FORM_BYTES = 16_000
_PUBLIC = ("/login", "/logout")

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Guard:
    """`names` are those that the console answers to, besides IP addresses and localhost."""

    def __init__(self, app: ASGIApp, access: Access, names: Collection[str]) -> None:
        self._app = app
        self._access = access
        self._names = {"localhost", *(name.lower() for name in names)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_static = scope["path"].startswith("/static/")

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                # Never stored, so that the Back button brings no old verdict back.
                caching = {"Cache-Control": "no-cache" if is_static else "no-store"}
                headers = MutableHeaders(scope=message)
                for name, value in (_HEADERS | caching).items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = self._refusal(Request(scope), is_public=is_static or scope["path"] in _PUBLIC)
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, request: Request, is_public: bool) -> Response | None:
        headers = request.headers
        if not self._is_ours(headers.get("host", "")):
            words = "The console does not answer to that name. Use its computer's address instead."
            return PlainTextResponse(words, 421)
        if _is_from_another_site(request):
            return PlainTextResponse("Another site cannot use the console.", 403)
        if not is_public and not self._access.admits(request.cookies.get(COOKIE, "")):
            return _ask_to_log_in(request)
        if "transfer-encoding" in headers:
            return PlainTextResponse("A request must state its length.", 411)
        most = UPLOAD_LIMITS.get(request.scope["path"], MAX_FORM_BYTES)
        if int(headers.get("content-length", 0)) > most:
            words = f"{most // 10**6} MB" if most >= 10**6 else f"{most // 1000} kB"
            return PlainTextResponse(f"That is past the limit of {words}.", 413)
        return None

    def _is_ours(self, host: str) -> bool:
        """Another site can point its own name at this computer, but cannot own an address."""
        try:
            name = urlsplit("//" + host).hostname or ""
            return name in self._names or ipaddress.ip_address(name) is not None
        except ValueError:
            return False


def _ask_to_log_in(request: Request) -> Response:
    """A form that the page's script sent stays on screen, with what was typed in it."""
    accepted = request.headers.get("accept", "")
    if request.method == "POST" and accepted == "text/plain":
        words = "You are logged out. Log in again in another tab, then come back and try again."
        return PlainTextResponse(words, 403)
    if request.method == "GET" and "text/html" in accepted:
        asked = f"{quote(request.url.path)}?{request.url.query}".removesuffix("?")
        return RedirectResponse(f"/login?{urlencode({'then': asked})}", 303)
    return RedirectResponse("/login", 303)


def _is_from_another_site(request: Request) -> bool:
    """A link from elsewhere may open a page. Nothing else from elsewhere is answered."""
    headers = request.headers
    site = headers.get("sec-fetch-site")
    if site is None:  # as over plain HTTP beyond loopback; browsers still name a form's origin
        origin = headers.get("origin")
        return origin is not None and origin.partition("://")[2] != headers["host"]
    is_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
    return site not in ("same-origin", "none") and not is_link
