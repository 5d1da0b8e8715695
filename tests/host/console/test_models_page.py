"""The Models pages say what is live where, and act only on what they showed."""

from copy import deepcopy
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from milkspec.fleet.deployment import push_model
from milkspec.fleet.model_store import ModelStore
from milkspec_models.model.file import model_id, save_model
from tests.console import Site
from tests.heads import quick_model
from tests.intake import trained_model
from tests.support import wait_until

OLD, NEW = model_id(quick_model()), model_id(quick_model(1))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("models"), ("desk", "gate")) as running:
        yield running


def push(site, head, seed):
    with site.remote(head) as remote:
        live = push_model(site.home, remote, quick_model(seed))
    wait_until(lambda: site.state.screen(head).status["model"] == live)


def test_a_model_is_uploaded_named_pushed_and_rolled_back(site, page, tmp_path):
    questions = []
    page.on("dialog", lambda dialog: questions.append(dialog.message))
    for head in site.holders:
        push(site, head, 0)
    save_model(quick_model(1), tmp_path / "Autumn.milkspec")
    page.goto(site.url + "models")
    page.get_by_label("upload a model file").set_input_files(tmp_path / "Autumn.milkspec")
    page.get_by_role("button", name="Upload", exact=True).click()
    expect(page.locator("h1 bdi")).to_have_text("Autumn")
    page.get_by_role("button", name="Push to these 2 heads").click()
    expect(page.get_by_text("This model is live")).to_have_count(2)

    push(site, "desk", 2)  # by a command: the page must not go on saying that Autumn is live there
    expect(page.get_by_text("This model is live")).to_have_count(1)
    page.get_by_role("button", name="Push to desk").click()
    expect(page.get_by_text("This model is live")).to_have_count(2)
    assert "2 heads at once" in questions[0] and "the head desk judge" in questions[1]

    page.get_by_text("Rename or remove").click()
    page.get_by_label("Name").fill("Typed, and kept")
    page.get_by_role("button", name="Remove this model").click()
    expect(page.get_by_role("alert")).to_contain_text("live on desk, gate")
    expect(page.get_by_label("Name")).to_have_value("Typed, and kept")

    page.goto(site.url + "models")
    page.locator("[data-head=gate]").get_by_role("button", name="Roll back").click()
    expect(page.locator("[data-head] .live")).to_have_text(["Autumn", OLD])
    expect(page.locator(".model", has_text="Autumn")).to_contain_text("Live on desk")
    assert site.measure(name="gate").model == OLD


def test_a_form_left_open_is_refused(site):
    for seed in (0, 1):
        push(site, "desk", seed)
    form = {"head": "desk", "to": OLD}
    assert site.client.post("models/rollback", data=form).is_redirect
    assert "have changed" in site.client.post("models/rollback", data=form).text
    wait_until(lambda: site.state.screen("desk").status["model"] == OLD)
    answer = site.client.post(f"models/{NEW}/push", data={"replaces": "desk:"})
    assert "has changed" in answer.text and site.measure().model == OLD


def test_a_model_that_no_head_would_take_says_so_and_has_no_button(site):
    model = replace(quick_model(), inputs=replace(quick_model().inputs, holder="B"))
    text = site.client.get(f"models/{ModelStore(site.home).add(model).id}").text
    assert text.count("It cannot use this model") == 2 and "/push" not in text


def test_a_head_that_the_model_was_not_made_on_is_sent_to_its_transfer(site):
    model = deepcopy(trained_model())
    held_out = model.training["held_out"]
    held_out["sample_id"] = [f"{name}@desk" for name in held_out["sample_id"]]
    with site.remote("gate") as remote:
        live = push_model(site.home, remote, model)
    wait_until(lambda: site.state.screen("gate").status["model"] == live)
    text = site.client.get(f"models/{live}/heads").text
    assert text.count("made on another head") == 1 and "/checks/gate/transfer" in text


def test_a_file_that_is_no_model_is_refused_and_not_kept(site):
    before = set(site.home.path.glob("models/*"))
    answer = site.client.post("models/upload", files={"file": ("../x.milkspec", b"fat,snf")})
    assert answer.status_code == 400 and "That file is not a milkspec model" in answer.text
    assert set(site.home.path.glob("models/*")) == before
