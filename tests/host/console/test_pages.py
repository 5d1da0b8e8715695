"""The records, the checks and the models, as their pages show and change them."""

import csv
import io
import zipfile

import pytest
from playwright.sync_api import expect

from milkspec.cli import main
from milkspec.console.pages import results
from milkspec.records.record import now
from milkspec_head.targets import MILK_TARGET_NAMES
from tests.console import SOUND, WATERED, Site
from tests.records import arrival
from tests.support import stay_in_one_shift

MARKUP = "=1+1<img src=x onerror=a()>\"'&/../?#%"
SECTIONS = ("intake", "results", "suppliers", "shifts", "checks", "heads", "models", "setup")


@pytest.fixture(scope="module")
def worked(tmp_path_factory):
    """A site after a short shift."""
    stay_in_one_shift()
    with Site(tmp_path_factory.mktemp("worked")) as site:
        for _ in range(12):
            usual = site.measure(supplier="17", litres=10)
        site.thin = site.measure(WATERED, supplier="17", litres=10)
        site.odd = site.measure(supplier=MARKUP, sample_id=MARKUP)
        site.check = site.measure(kind="check", sample_id=MARKUP, expected=usual.values)
        site.unknown = site.measure(SOUND[::-1] / 3, supplier="W" * 40)
        (stranger,) = site.store.add([arrival(verified=False, head="other", supplier=MARKUP)])
        site.stranger = site.store.record(stranger)
        shift = site.state.shifts.at(site.thin.time)
        site.shift = f"shifts/{shift.day}/{shift.name}"
        yield site


def test_a_void_delivery_is_not_retested_until_it_counts_again(tmp_path, capsys):
    with Site(tmp_path) as site:
        home = ["--home", str(site.home.path)]
        correct = ["correct", "desk#1", "--who", "Asha", "--why", "A slip", *home]
        site.measure(supplier="17", litres=10)
        assert main([*correct, "--void"]) == 0
        assert "is void" in site.client.post("intake/desk/chosen", data={"retest_of": 1}).text
        assert main(["measure", "--retest-of", "1", *home]) == 1
        assert "is void" in capsys.readouterr().err
        assert main(["measure", "--retest-of", "9" * 30, *home]) == 1
        assert main([*correct, "--restore"]) == 0
        assert main(["measure", "--retest-of", "1", *home]) == 0
        assert "desk #2 17" in capsys.readouterr().out


def test_every_page_fits_a_phone_and_keeps_text_as_text(worked, page):
    records = (worked.thin, worked.odd, worked.check, worked.unknown, worked.stranger)
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    for path in (
        *SECTIONS,
        "suppliers/register",
        worked.shift,
        *(f"results/{record.id}" for record in records),
    ):
        assert page.goto(worked.url + path).status == 200
        for width in (240, 360):  # the narrower is a phone with large text
            page.set_viewport_size({"width": width, "height": 740})
            assert page.evaluate("document.documentElement.scrollWidth") <= width, path
        page.set_viewport_size({"width": 240, "height": 740})
        for table in page.locator(".records").all():
            assert table.evaluate("table => table.scrollWidth <= table.clientWidth"), path
        assert page.locator("main img").count() == 0
    assert all(url.startswith(worked.url) for url in asked)
    expect(page.locator("main")).to_contain_text("Unverified")
    page.goto(worked.url + "suppliers")
    page.get_by_role("link", name=MARKUP).first.click()
    expect(page.locator("h1 bdi")).to_have_text(MARKUP)
    expect(page.locator("tbody tr")).to_have_count(1)


def test_a_thin_delivery_is_found_explained_and_set_against_its_history(worked, page):
    page.goto(worked.url + "results")
    page.get_by_label("Show").select_option("Send to lab")
    page.get_by_role("button", name="Find").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    page.locator("tbody a").click()
    expect(page.locator(".word")).to_have_text("Send to lab")
    expect(page.locator("figure svg")).to_have_count(6)
    expect(page.locator("figcaption").first).to_contain_text(f"{worked.thin.values['fat_pct']:.2f}")
    page.get_by_role("link", name="History").click()
    expect(page.locator("figure .dots.alert")).to_have_count(6)
    expect(page.locator("tbody tr")).to_have_count(13)


def test_an_unknown_sample_shows_no_numbers(worked):
    text = worked.client.get(f"results/{worked.unknown.id}").text
    assert "readings" not in text and "ranges" not in text and "so no values are given" in text


def test_a_value_that_is_only_the_average_is_never_shown_as_a_number(site, page):
    values = {"fat_pct": 4.11, "snf_pct": 8.77, "added_water_pct": 0.3}
    intervals = {"fat_pct": [3.8, 4.4], "snf_pct": [7.1, 9.3], "added_water_pct": [-2, 22]}
    ranges = [name for name in MILK_TARGET_NAMES if name != "fat_pct"]
    told = {"values": values, "intervals": intervals, "range_only": ranges, "time": now()}
    made = [arrival(900 + n, supplier="5", findings=["undecided"], **told) for n in range(2)]
    record = site.store.record(site.store.add(made)[0])
    shift = site.state.shifts.at(record.time)
    shift = f"shifts/{shift.day}/{shift.name}"
    for path in ("results", "suppliers", "suppliers/history?id=5", "shifts", shift):
        text = site.client.get(path).text
        assert "4.11" in text and "SNF" not in text and "badge pass" not in text, path
    for path in (f"{shift}/suppliers.csv", f"{shift}/deliveries.csv", "results.csv"):
        row = next(csv.DictReader(io.StringIO(site.client.get(path).content.decode("utf-8-sig"))))
        assert (row["fat_pct"], row["snf_pct"]) == ("4.11", "8.77" * (path == "results.csv"))
    assert row["range_only"] == ";".join(ranges)

    page.goto(site.url + f"results/{record.id}")
    expect(page.locator(".readings b")).to_have_text(["4.11"])
    expect(page.locator(".ranges dd")).to_have_text(["7.1 to 9.3 %", "up to 22 %"])
    expect(page.locator(".banner")).to_have_class("banner undecided")
    expect(page.locator(".banner .word")).to_have_text("Pass but not judged")


def test_a_shift_downloads_as_csv_and_xlsx(worked):
    answer = worked.client.get(f"{worked.shift}/suppliers.csv")
    rows = {
        row["supplier"]: row
        for row in csv.DictReader(io.StringIO(answer.content.decode("utf-8-sig")))
    }
    assert (rows["17"]["deliveries"], float(rows["17"]["litres"])) == ("13", 130)
    assert "'" + MARKUP in rows and "attachment" in answer.headers["content-disposition"]
    book = io.BytesIO(worked.client.get(f"{worked.shift}/deliveries.xlsx").content)
    sheet = zipfile.ZipFile(book).read("xl/worksheets/sheet1.xml").decode()
    assert "<t>=1+1&lt;img" in sheet and "<f>" not in sheet
    chosen = {"supplier": "17", "day": worked.thin.time.astimezone().date(), "show": "send_to_lab"}
    assert len(worked.client.get("results.csv", params=chosen).text.splitlines()) == 2


def test_a_delivery_is_corrected_and_every_page_and_download_agrees(site, page, tmp_path):
    def submit(button, **fields):
        for label, typed in fields.items():
            form = page.locator("form", has=page.get_by_role("button", name=button))
            form.get_by_label(label.replace("_", " ")).fill(typed)
        page.get_by_role("button", name=button).click()

    members = "".join(f"G{number},Somebody with a long name,\n" for number in range(1000))
    (tmp_path / "members.csv").write_text(f"id,name,milk\nF017,Meena,buffalo\n{members}")
    page.goto(site.url + "suppliers/register")
    page.get_by_label("Spreadsheet").set_input_files(tmp_path / "members.csv")
    submit("Import")
    expect(page.get_by_role("status")).to_contain_text("Imported 1,001 suppliers.")
    first = site.measure(supplier="f17", litres=12500)
    site.measure(supplier="X9", litres=0.25)
    for _ in range(2):
        site.measure(retest_of=first.sequence)

    page.goto(site.url + f"results/{first.id}")
    expect(page.locator(".records tbody tr")).to_have_count(3)
    page.get_by_text("Correct this delivery").click()
    submit("Save the correction", Your_name="Asha", Why=MARKUP)
    expect(page.get_by_role("alert")).to_contain_text("would change nothing")
    submit("Save the correction", Litres="12.5")
    expect(page.locator("main")).to_contain_text(f"Litres 12500 to 12.5 Asha: {MARKUP}")
    stale = {"revision": 1, "void": "true", "who": "Ben", "why": "An old page"}
    assert "just changed" in site.client.post(f"results/{first.id}/correct", data=stale).text

    page.goto(site.url + "suppliers/history?id=x9")
    page.get_by_text("Edit or merge").click()
    submit("Merge", The_ID_to_keep="F17", Your_name="Asha", Why="Two cards")
    expect(page.locator("h1")).to_contain_text("Meena")
    expect(page.locator(".totals")).to_contain_text("12.75")
    expect(page.locator("tbody tr")).to_have_count(2)
    answer = site.client.get(page.get_by_role("link", name="CSV").get_attribute("href"))
    rows = csv.DictReader(io.StringIO(answer.content.decode("utf-8-sig")))
    assert [(row["name"], row["litres"]) for row in rows] == [("Meena", "12.5"), ("Meena", "0.25")]


def test_paging_shows_each_result_once(worked, page, monkeypatch):
    monkeypatch.setattr(results, "PAGE", 5)
    page.goto(worked.url + "results?supplier=17")
    seen = []
    while True:
        seen += [link.get_attribute("href") for link in page.locator("a.row").all()]
        if not page.get_by_text("Older results").count():
            break
        page.goto(worked.url + page.get_by_text("Older results").get_attribute("href")[1:])
    assert len(seen) == len(set(seen)) == 13


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("nowhere", 404),
        ("results/" + "9" * 30, 404),
        ("results?day=0001-01-01", 400),
        ("results?show=x", 400),
        ("results?supplier=%00&before=-1", 200),
        ("results.pdf", 400),
        ("shifts/9999-12-31/evening", 400),
        ("shifts/2020-01-01/evening", 200),
        ("shifts?day=2020-01-01", 200),
        ("suppliers/history?id=nobody", 200),
        ("intake?head=absent", 400),
        ("checks?head=..", 400),
    ],
)
def test_an_odd_address_gets_a_page(worked, path, code):
    answer = worked.client.get(path)
    assert answer.status_code == code and "<h1" in answer.text


def test_a_retest_cannot_name_a_result_of_another_journal(worked):
    form = {"retest_of": 1, "journal": "earlier"}
    assert "wiped" in worked.client.post("intake/desk/measure", data=form).text
