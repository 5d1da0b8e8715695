"""The manual as it is typed: each page's commands in order, in an empty folder and home.

Brokers and consoles get free ports. Only the first page trains every learner; others add `QUICK`.
"""

import io
import pkgutil
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from milkspec import cli
from milkspec.cli.app import build_app
from milkspec.emulated_head.dairy import DairyHolder
from milkspec.emulated_head.on_cpython import cpython_head
from milkspec.fleet.home import Home
from milkspec.simulator.bottles import milk_labelled
from milkspec_models.model.file import save_model
from tests import reference_pages
from tests.benchmarks import _page as benchmarks
from tests.heads import quick_model
from tests.support import ROOT, Mosquitto, free_port, is_listening, running_milkspec, wait_until

MANUAL = [ROOT / "README.md", ROOT / "hardware/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
HAS_ITS_OWN_TEST = ("docs/reference/imaging.md",)
# Their milkspec commands are parsed, but not run.
NOT_RUN = {
    "needs root": r"^sudo ",
    "installs or builds": r"^(make|pip|source|python -m hardware)\b",
    "needs a log of deliveries": r"^milkspec screen ",
    "needs a sensor": r"--i2c|/dev/tty",
    "needs another machine": r"^(dask|mosquitto_sub) |--dask|0\.0\.0\.0|^(?!.* enrol ).*--broker",
}
UNTIL_STOPPED = ("broker", "head", "serve", "collect", "watch")
QUICK = ["--learner", "kernel", "--features", "log"]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def steps_of(page):
    """Each Python block whole, and each line of a shell block."""
    for language, text in re.findall(r"```(sh|python)\n(.*?)```", page.read_text("utf-8"), re.S):
        if language == "python":
            yield language, text
        else:
            lines = text.replace("\\\n", "").splitlines()
            yield from ((language, shlex.join(w)) for w in map(words_of, lines) if w)


def words_of(line):
    return shlex.split(line, comments=True)


def parse(line):
    """A milkspec command's arguments, and the file that its output goes to."""
    _, *words = (word for word in words_of(line) if word != "&")
    return (words[:-2], words[-1]) if words[-2:-1] == [">"] else (words, None)


class Reader:
    """Someone at a terminal, who presses Enter when asked to."""

    def __init__(self, folder, capsys, running, broker):
        self.home, self.capsys, self.running = Home(folder / "home"), capsys, running
        self.broker = broker
        self.is_quick = True

    def type(self, line):
        if not line.startswith("milkspec "):
            _, *arguments = words_of(line)
            assert line.startswith("python "), f"name {line!r} in NOT_RUN, or make it a command"
            subprocess.run([sys.executable, *arguments], check=True)
            return ""
        arguments, file = parse(line)
        if arguments[0] in UNTIL_STOPPED and "--set-password" not in arguments:
            return self.start(arguments)
        chooses = {"--learner", "--classify"} & set(arguments)
        if arguments[0] == "train" and self.is_quick and not chooses:
            arguments += QUICK
        if arguments[0] == "study":
            arguments += ["--jobs", "1", "--no-cache"]
        sys.stdin = io.StringIO("a long password\n" if arguments[0] == "serve" else "\n" * 200)
        status = cli.main(arguments)
        shown, said = self.capsys.readouterr()
        assert status == 0, f"{line}\n{shown}{said}"
        if file:
            Path(file).write_text(shown, "utf-8")
        return shown

    def start(self, arguments):
        port = {"broker": self.broker.port, "serve": free_port()}.get(arguments[0])
        options = ["--port", port] if port else []
        process = self.running.enter_context(running_milkspec(*arguments, *options))
        if port:
            wait_until(lambda: is_listening(port) or process.poll() is not None)
        else:
            assert not process.stderr.readline().startswith("milkspec:")
        assert process.poll() is None
        return ""

    def add_head(self, name):
        self.type(f"milkspec enrol {name}")
        self.running.enter_context(
            cpython_head(self.home, name, DairyHolder(self.home, name, seed=1))
        )

    def open_intake(self):
        """What try-it.md leaves: a broker, and a head named desk with a model."""
        self.running.enter_context(self.broker)
        self.add_head("desk")
        save_model(quick_model(), Path("milk.milkspec"))
        self.type("milkspec push milk.milkspec")

    def hear_from_the_lab(self):
        self.type("milkspec simulate-lab > results.csv")

    def fail_a_check(self):
        with pytest.raises(AssertionError, match="is on hold"):
            self.type("milkspec check no-such-milk --value protein=0.2 --value snf=20")

    def find_a_bias(self):
        bottles = [f"B{number}" for number in range(20)]
        self.type(f"milkspec scan {' '.join(bottles)}")
        rows = (f"{name},{milk_labelled(name).composition.fat_pct + 0.7}\n" for name in bottles)
        Path("lab.csv").write_text("sample_id,fat_pct\n" + "".join(rows))
        self.type("milkspec lab lab.csv")

    def take_a_delivery(self):
        self.type("milkspec measure --supplier 17")
        self.wait_for_the_delivery()

    def collect(self):
        self.type("milkspec collect")
        self.wait_for_the_delivery()

    def wait_for_the_delivery(self):
        wait_until(lambda: "17" in self.type("milkspec records --supplier 17").partition("\n")[2])


AT_AN_INTAKE = (
    *("calibrate", "intake", "watered-milk", "quality-control"),
    *("formats", "limits", "mqtt", "records"),
)
# What a page's prose says has happened by the time of a command.
BEFORE = {
    "milkspec lab results.csv": Reader.hear_from_the_lab,
    "milkspec clear-hold": Reader.fail_a_check,
    "milkspec adjust --who": Reader.find_a_bias,
    "milkspec push milk.milkspec --head annex": lambda reader: reader.add_head("annex"),
    "milkspec records --since": Reader.take_a_delivery,
    "milkspec correct": Reader.collect,
}
SHOWS = {("calibrate", "milkspec train"): "fat_pct +(screening|quantitative)"}


@pytest.fixture
def reader(tmp_path, monkeypatch, capsys):
    broker = Mosquitto(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "stdin", sys.stdin)
    monkeypatch.delenv("MILKSPEC_DATABASE", raising=False)
    monkeypatch.setenv("MILKSPEC_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("MILKSPEC_BROKER", broker.url)
    with ExitStack() as running:
        yield Reader(tmp_path, capsys, running, broker)


@pytest.mark.parametrize(
    "page",
    [page for page in MANUAL if any(steps_of(page)) and name_of(page) not in HAS_ITS_OWN_TEST],
    ids=name_of,
)
def test_a_page_works_as_typed(page, reader):
    reader.is_quick = page.stem != "try-it"
    if page.stem in AT_AN_INTAKE:
        reader.open_intake()
    for language, text in steps_of(page):
        if language == "python":
            exec(compile(text, name_of(page), "exec"), {})
        elif not any(re.search(pattern, text) for pattern in NOT_RUN.values()):
            for start, happen in BEFORE.items():
                if text.startswith(start):
                    happen(reader)
            shown = reader.type(text)
            for (stem, start), pattern in SHOWS.items():
                assert not (page.stem == stem and text.startswith(start)) or re.search(
                    pattern, shown
                )


@pytest.mark.parametrize("page", MANUAL, ids=name_of)
def test_every_command_parses_and_every_option_exists(page):
    app = build_app()
    for language, text in steps_of(page):
        if language == "sh" and text.startswith("milkspec "):
            app.parse_args(parse(text)[0], print_error=False, exit_on_error=False)
    for quoted in re.findall(r"`milkspec ([^`|]+)", page.read_text("utf-8")):
        command = quoted.split()[0]
        assert command in (*app, "help", "COMMAND"), quoted
        if (options := re.findall(r"--[a-z0-9-]+", quoted)) and command not in (
            "extract",
            "--help",
            "COMMAND",
        ):
            assert set(options) <= set(options_of(app[command])), quoted


def options_of(command):
    return [name for argument in command.assemble_argument_collection() for name in argument.names]


def test_the_generated_pages_are_up_to_date():
    for path, text in reference_pages.pages().items():
        assert path.read_text("utf-8") == text, "Run `make docs`."


def test_every_python_name_in_the_manual_exists():
    text = " ".join(map(prose_of, MANUAL))
    for name in set(re.findall(r"`(milkspec(?:_[a-z]+)?(?:\.\w+)+)[`(]", text)):
        assert pkgutil.resolve_name(name), name


def test_every_benchmark_has_a_section_and_rewrites_only_that():
    page = benchmarks.PAGE.read_text("utf-8")
    assert re.findall(r"^## (.*)", page, re.M) == sorted(benchmarks.NAMES)
    before, after = page.split("## driver\n")[0], page.split("## explanations\n")[1]
    expected = f"{before}## driver\n\nNew.\n\n## explanations\n{after}"
    assert benchmarks.with_section(page, "driver", "New.") == expected


def test_the_readme_leads_to_every_page():
    readme = prose_of(ROOT / "README.md")
    assert [page for page in MANUAL[1:] if f"({name_of(page)})" not in readme] == []


def test_pages_that_the_code_names_exist():
    for folder in ("device", "export", "host", "models"):
        for source in (ROOT / folder).rglob("*"):
            if source.suffix in (".py", ".html", ".sh"):
                for page in re.findall(r"docs/[\w/.-]+\w", source.read_text("utf-8")):
                    assert (ROOT / page).exists(), f"{source} names {page}"


@pytest.mark.parametrize("page", [*MANUAL, ROOT / "CHANGELOG.md"], ids=name_of)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose_of(target), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)
