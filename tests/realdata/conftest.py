import pytest

from bench.datasets import DATA
from support import need


@pytest.fixture(autouse=True, scope="session")
def _real_data():
    need(DATA.is_dir(), f"the data folder {DATA}")
