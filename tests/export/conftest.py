import pytest

from milkspec_models.learners.catalogue import PAPER_LEARNERS
from milkspec_models.learners.paper import make_estimator
from tests.export.programs import Fitted


@pytest.fixture(scope="session")
def paper_sized():
    return Fitted([make_estimator(key) for key in PAPER_LEARNERS], "raw")
