"""Setting up in the console: the password, real heads, their keys and the limits."""

import io
import json
import os
import re
import tty
import zipfile
from dataclasses import replace

import httpx
import pytest

from milkspec.connection import Broker
from milkspec.console import phones
from milkspec.console.pages import head_setup
from milkspec.console.server import Address
from milkspec.emulated_head.holder import Holder
from milkspec.emulated_head.on_cpython import cpython_head
from milkspec.emulated_head.on_micropython import MicroPythonHead
from milkspec.emulated_head.programs import find_program
from milkspec.fleet import logins
from milkspec.fleet.home import Home
from milkspec.fleet.limits import milk_kinds, read_limits
from milkspec_head.rules import limits_for
from tests.console import PASSWORD, client_of, logged_in
from tests.support import free_port, is_listening, wait_until


def field(page, name):
    return re.search(rf'name="{re.escape(name)}" value="([^"]*)"', page.text)[1]


def test_keys_and_backups_need_the_password_which_the_link_sets_once(site):
    client, code = site.client, site.access.code
    key = site.home.settings_of("desk")["key"]
    page = client.get("setup/heads/desk")
    assert key not in page.text and code not in client.get("password").text
    form = {"name": "new", "board": "pi", "link": "direct", "fingerprint": "", "port": ""}
    posts = ("add-head", "rehearse", "end-rehearsal", "heads/desk/new-key", "heads/desk/retire")
    posts += ("simulate-deliveries", "phones/let-in", "phones/shut-out")
    downloads = ("backup.zip", "backups/daily-2027-01-01.zip", "heads/desk/files.zip")

    def codes(client):
        answers = [client.post(f"setup/{path}", data=form) for path in (*posts, "heads/desk/port")]
        answers += [client.get(f"setup/{path}") for path in downloads]
        return {answer.status_code for answer in answers}

    assert codes(client) == {403}
    for wrong in ("", "guessed", "é"):
        assert client.post("password", data=PASSWORD | {"code": wrong}).status_code == 403
    assert "not the same" in client.post("password", data={"code": code, "password": "x"}).text
    assert client.post("password", data=PASSWORD | {"code": code}).is_redirect
    assert client.post("password", data=PASSWORD | {"code": code}).status_code == 403
    files = zipfile.ZipFile(io.BytesIO(client.get("setup/heads/desk/files.zip").content))
    assert json.loads(files.read("desk/settings.json"))["key"] == key

    with client_of(site.url) as stranger:
        assert codes(stranger) == {303} and site.home.heads() == ["desk"]
        asked = stranger.get("results?day=2027-01-01", headers={"accept": "text/html"})
        then = field(stranger.get(asked.headers["location"]), "then")
        for wanted, given in ((then, "/results?day=2027-01-01"), ("//elsewhere.example", "/")):
            answer = stranger.post("login", data=PASSWORD | {"then": wanted})
            assert answer.headers["location"] == given


def test_phones_are_let_in_with_a_password_over_https_until_they_are_shut_out(site, monkeypatch):
    listen = Address.listen  # the test itself stays on loopback
    monkeypatch.setattr(Address, "listen", lambda self: listen(replace(self, host="127.0.0.1")))
    monkeypatch.setattr(phones, "network_addresses", lambda: ["127.0.0.1"])

    def address(client):
        found = re.search(r"https://127.0.0.1:\d+", client.get("setup").text)
        return found and found[0]

    def restarted():
        site.console.close()
        site.serve()
        return client_of(site.url)

    assert site.client.post("setup/phones/let-in").status_code == 403
    site.client.post("password", data=PASSWORD | {"code": site.access.code})
    assert not address(site.client) and site.client.post("setup/phones/let-in").is_redirect
    with client_of(address(site.client), verify=False) as phone:
        assert phone.get("results").headers["location"] == "/login"
        assert "Secure" in phone.post("login", data=PASSWORD).headers["set-cookie"]
        assert "Shut phones out" not in phone.get("setup").text

    with restarted() as client:
        client.post("login", data=PASSWORD)
        url = address(client)
        assert client.post("setup/phones/shut-out").is_redirect and not address(client)
        with client_of(url, verify=False) as phone, pytest.raises(httpx.TransportError):
            phone.get("login")
        client.post("setup/phones/let-in")

    (site.home.path / "console.json").unlink()
    with restarted() as client:
        client.post("password", data=PASSWORD | {"code": site.access.code})
        assert not address(client)


def test_a_head_on_the_network_gets_a_broker_a_new_key_and_its_retirement(tmp_path, monkeypatch):
    home, port = Home(tmp_path / "home"), free_port()
    home.save_broker(Broker("127.0.0.1", free_port()))  # in place of the default one
    monkeypatch.setattr(logins, "HEADS_PORT", port)
    monkeypatch.setenv("PATH", str(find_program("mosquitto").parent), prepend=os.pathsep)
    form = {"name": "Dock", "board": "pi", "link": "network", "address": "127.0.0.1"}
    with logged_in(home) as (state, client):

        def says(words):
            return wait_until(lambda: words in client.get("setup/heads/dock/state").text)

        for address in ("", "127.0.0.1"):
            assert "address" in client.post("setup/add-head", data=form | {"address": address}).text
        monkeypatch.setattr(head_setup, "_is_own_network_address", lambda address: True)
        assert client.post("setup/add-head", data=form).headers["location"] == "/setup/heads/dock"
        assert "already" in client.post("setup/add-head", data=form).text
        assert "Next: install the head" in client.get("results").text
        with cpython_head(home, "dock", Holder()):
            says("dock is connected")
            assert client.post("setup/heads/dock/white").is_redirect
            old = {"fingerprint": field(client.get("setup/heads/dock"), "fingerprint")}
            assert client.post("setup/heads/dock/new-key", data=old).is_redirect
            says("Waiting for dock")
        assert "since this page" in client.post("setup/heads/dock/retire", data=old).text
        with cpython_head(home, "dock", Holder()):
            says("dock is connected")
        new = {"fingerprint": field(client.get("setup/heads/dock"), "fingerprint")}
        assert client.post("setup/heads/dock/retire", data=new).is_redirect
        assert state.screens() == [] and "Retired: dock" in client.get("setup").text
    assert not is_listening(port)


def test_limits_are_checked_saved_with_their_comments_and_sent(site):
    page = site.client.get("setup/limits")
    form = dict(re.findall(r'name="([^"]+)" value="([^"]*)"', page.text))
    before = site.home.limits_file.read_text()
    for name, typed in (("fat_pct.min", "three"), ("freezing_point_c.max", "0.505")):
        assert site.client.post("setup/limits", data=form | {name: typed}).status_code == 400
    assert site.home.limits_file.read_text() == before

    changes = {"fat_pct.min": "3,5", "snf_pct.min": "", "protein_pct.min": "2.9"}
    changes |= {"milk": "buffalo", "buffalo.fat_pct.min": "6", "mixed.density_g_ml.min": "1.027"}
    assert site.client.post("setup/limits", data=form | changes).headers["location"] == "/setup"
    limits = read_limits(site.home)
    assert limits["targets"]["fat_pct"]["min"] == 3.5 and "snf_pct" not in limits["targets"]
    assert limits["targets"]["protein_pct"]["min"] == 2.9
    assert milk_kinds(site.home) == ["buffalo", "cow", "mixed"]
    assert limits_for(limits, None)["fat_pct"]["min"] == 6
    assert limits_for(limits, "mixed")["density_g_ml"]["min"] == 1.027
    assert "FSSAI" in site.home.limits_file.read_text()
    assert site.state.screen("desk").status["limits"] == limits["id"]
    assert "have changed" in site.client.post("setup/limits", data=form).text


def test_a_board_on_a_usb_port_is_put_on_the_broker(tmp_path, mosquitto):
    home, (usb, far_end) = Home(tmp_path / "home"), os.openpty()
    tty.setraw(far_end)
    home.save_broker(Broker.from_url(mosquitto.url))
    with logged_in(home) as (state, client):
        client.post("setup/add-head", data={"name": "usb", "board": "pico", "link": "direct"})
        assert "no port" in client.post("setup/heads/usb/port", data={"port": __file__}).text
        with MicroPythonHead(home, "usb", Holder(), usb):
            client.post("setup/heads/usb/port", data={"port": os.ttyname(far_end)})
            wait_until(lambda: "Put the clean white" in client.get("setup/heads/usb/state").text)
            assert client.post("setup/heads/usb/white").is_redirect
            wait_until(lambda: "check the limits" in client.get("setup/heads/usb/state").text)
            client.post("setup/heads/usb/port")
            wait_until(lambda: state.screen("usb").state == "offline")
