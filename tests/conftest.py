import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from milkspec.emulated_head.programs import find_program
from tests.support import ROOT, Mosquitto

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    # Install before the workers start, so that two of them never install at once.
    if not hasattr(config, "workerinput"):
        find_program("micropython")
        find_program("mosquitto")


def system_program(*names):
    """A program that the suite cannot install by itself. In CI its absence is a failure."""
    for name in names:
        if path := shutil.which(name):
            return path
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    return give_up(f"{names[0]} is not on PATH")


@pytest.fixture(scope="session")
def c_compiler():
    return system_program("cc", "gcc", "clang")


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    path = system_program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture(scope="session")
def real_data():
    """The folder of other people's measurements, which the project does not ship.

    With MILKSPEC_RELEASE set, its absence is a failure.
    """
    folder = Path(os.environ.get("MILKSPEC_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        give_up = pytest.fail if os.environ.get("MILKSPEC_RELEASE") else pytest.skip
        give_up("the real spectra are absent: set MILKSPEC_DATA to their folder")
    return folder


@pytest.fixture
def mosquitto(tmp_path):
    with Mosquitto(tmp_path) as broker:
        yield broker
