"""Who may use the console: other sites never, and other computers only with the password."""

import http.client
import ssl
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from milkspec.connection import Broker
from milkspec.console import access
from milkspec.console.guard import MAX_FORM_BYTES, UPLOAD_LIMITS
from milkspec.console.server import Address
from milkspec.console.service import serving
from milkspec.console.state import ConsoleState
from milkspec.fleet.home import Home
from milkspec.records.store import Store
from tests.console import client_of
from tests.support import make_certificates

PASSWORD = "a long enough one"


@pytest.fixture
def locked(tmp_path, mosquitto):
    """Serves a console that has a password, given the options of its address."""
    home = Home(tmp_path / "home")
    access.set_password(home, PASSWORD)
    with Store(home) as store:
        yield lambda **options: serving(
            ConsoleState(home, store), Broker.from_url(mosquitto.url), Address(port=0, **options)
        )


@contextmanager
def other_site(folder):
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_another_site_can_neither_measure_nor_frame_nor_read(site, page, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "index.html").write_text(
        f'<iframe src="{site.url}heads"></iframe><a href="{site.url}heads">Link</a>'
        f'<form method="post" action="{site.url}intake/desk/measure">'
        '<input name="supplier" value="17"><button>Send</button></form>'
    )
    with other_site(tmp_path / "other") as url:
        page.goto(url)
        assert page.frames[1].locator(".head").count() == 0
        read = "url => fetch(url).then(answer => answer.text(), () => null)"
        assert page.evaluate(read, site.url + "results.csv") is None
        page.get_by_role("button", name="Send").click()
        expect(page.locator("body")).to_contain_text("Another site cannot")
        page.goto(url)
        page.get_by_role("link").click()
        expect(page.locator("h1")).to_have_text("Heads")
    assert site.state.screen("desk").status["last_sequence"] == 0


def test_headers_decide_what_is_answered(site):
    def code(method, path, **headers):
        return site.client.request(method, path, headers=headers).status_code

    for host in ("rebound.example", "localhost.example", "[", ""):
        assert code("GET", "heads", host=host) == 421
    assert code("GET", "heads", host="LOCALHOST:1") == 200
    for origin in ("http://rebound.example", "null", "http://127.0.0.1:1"):
        assert code("POST", "intake/desk/white", origin=origin) == 403
    assert code("POST", "intake/desk/white", origin=site.url[:-1]) == 303
    for path in ("heads", "nowhere", "static/console.js"):
        policy = site.client.get(path).headers["content-security-policy"]
        assert "frame-ancestors 'none'" in policy and "unsafe" not in policy

    assert site.client.post("models/push", content=iter([b"a=b"])).status_code == 411
    for path, most in (("/models/rollback", MAX_FORM_BYTES), *UPLOAD_LIMITS.items()):
        connection = http.client.HTTPConnection(urlsplit(site.url).netloc, timeout=30)
        connection.request("POST", path, headers={"Content-Length": most + 1})  # and no body
        assert connection.getresponse().status == 413
        connection.close()


def test_logging_in_and_out(locked, page, tmp_path):
    with locked() as url:
        page.goto(url + "results")
        for password in ("another password", PASSWORD):
            page.get_by_label("Password").fill(password)
            page.get_by_role("button", name="Log in").click()
        expect(page.locator("main")).to_contain_text("Results")
        expect(page.locator(".next-step")).to_contain_text("add a head")
        cookie = {cookie["name"]: cookie["value"] for cookie in page.context.cookies()}
        assert page.evaluate("document.cookie") == ""
        page.get_by_text("More").click()
        page.get_by_role("button", name="Log out").click()
        expect(page.get_by_label("Password")).to_be_visible()
        with client_of(url, cookies=cookie) as client:
            for path in ("results.csv", "heads/health", "intake/desk/screen", "login/../results"):
                assert client.get(path).headers["location"] == "/login"
            assert client.post("models/upload").headers["location"] == "/login"
    stored = tmp_path / "home" / "console.json"
    assert PASSWORD not in stored.read_text() and stored.stat().st_mode & 0o077 == 0


def test_a_visitor_without_the_password_is_told_nothing_of_the_broker(locked, mosquitto):
    mosquitto.kill()
    with locked() as url, client_of(url) as client:
        for path in ("static/absent.css", "login"):
            assert "broker" not in client.get(path).text


def test_tls_and_a_limit_on_wrong_passwords(locked, tmp_path, monkeypatch):
    make_certificates(tmp_path, "127.0.0.1")
    trust = ssl.create_default_context(cafile=tmp_path / "ca.pem")
    files = {"certificate": tmp_path / "server.pem", "key": tmp_path / "server.key"}
    with locked(names=("Dairy.example",), **files) as url, client_of(url, verify=trust) as client:
        tries = [*["wrong"] * 5, PASSWORD]
        codes = [client.post("login", data={"password": one}).status_code for one in tries]
        assert codes == [403] * 5 + [429]
        monkeypatch.setattr(access, "_WINDOW_S", 0)
        assert "Secure" in client.post("login", data={"password": PASSWORD}).headers["set-cookie"]
        assert client.get("heads").status_code == 200
        assert client.get("login", headers={"host": "dairy.example"}).status_code == 200
        monkeypatch.setattr(access, "_IDLE_S", 0)
        assert client.get("heads").status_code == 303
