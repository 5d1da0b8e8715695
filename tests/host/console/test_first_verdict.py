"""From an empty home to a verdict, with `milkspec serve` and a phone's browser."""

import re
import zipfile

from playwright.sync_api import expect

from tests.support import running_milkspec

PASSWORD = "a long enough one"


def test_a_head_is_set_up_and_calibrated_in_the_console(tmp_path, mosquitto, page):
    def press(name):
        button = page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name))
        button.wait_for()
        page.wait_for_load_state()  # without its style sheets a page is wider
        assert button.evaluate("() => document.documentElement.scrollWidth") <= 360, page.url
        button.click()

    options = ("--home", tmp_path / "home", "--broker", mosquitto.url, "--port", 0)
    with running_milkspec("serve", *options) as serve:
        url, link = (re.search(r"http://\S+", serve.stdout.readline())[0] for _ in "12")
        page.goto(url)
        press("Choose a password")
        expect(page.locator("main")).to_contain_text("open the link that it printed")
        page.goto(link)
        for label in ("Password", "The same again"):
            page.get_by_label(label).fill(PASSWORD)
        press("Save the password")
        press("Add a head")
        press("Add an emulated head")
        press("Next: check the limits")
        page.get_by_label("At least").first.fill("3,0")
        press("Save, and send")
        press("Plan the calibration")
        press("Make the plan")
        press("Print the bottle labels")
        expect(page.locator(".labels b").first).to_have_text("M01")
        page.go_back()

        press("Start pouring")
        for count in (1, 2):
            sample_id = page.locator(".sample").inner_text()
            press(f"Read {sample_id}")
            expect(page.get_by_role("status")).to_contain_text(f"{sample_id} is stored")
            expect(page.locator(".meter").first).to_contain_text(f"{count} of")
        press("Let the emulated head read all the rest")
        expect(page.get_by_text("All the tubes are read")).to_be_visible(timeout=300_000)
        press("Enter the lab")
        press("Get the simulated lab")
        press("Store these results")
        press("Go on to training")
        page.get_by_label("Name of the new model").fill("First season")
        press("Train a model")
        expect(page.get_by_label("Training")).to_be_visible()
        expect(page.get_by_text("First season is trained")).to_be_visible(timeout=500_000)
        press("See how good it is")
        press("Open the full report")
        expect(page.locator("svg").first).to_be_visible()
        page.go_back()
        press("Push to rehearsal")
        press("Measure milk")

        page.get_by_label("Supplier ID").fill("17")
        page.keyboard.press("Enter")
        expect(page.locator(".result .word")).to_have_text(re.compile("Pass|Retest|Send to lab"))
        expect(page.locator(".result")).to_contain_text(re.compile(r"Fat\s*\d\.\d"))

        page.goto(url + "setup")
        with page.expect_download() as download:
            press("Download a backup")
        assert "heads/rehearsal/settings.json" in zipfile.ZipFile(download.value.path()).namelist()
        press("End the rehearsal")
        expect(page.locator("[aria-current=step]")).to_contain_text("Add a head")
        assert not (tmp_path / "home" / "simulated-lab").exists()
