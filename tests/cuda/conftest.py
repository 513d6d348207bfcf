import sys

import pytest

from hybridcc.estimators.cascade import card_cache
from hybridcc.parallel.gpus import visible_gpus
from support import emulated_back_end


@pytest.fixture
def emulated(monkeypatch):
    monkeypatch.setitem(sys.modules, "hybridcc._cuda", module := emulated_back_end())
    monkeypatch.setattr(card_cache, "_checked_cards", set())
    return module


@pytest.fixture(params=["emulated", "real"])
def cuda(request):
    """The back end on an emulated card, and then on a real one if there is any."""
    if request.param == "emulated":
        return request.getfixturevalue("emulated")
    try:
        cards = visible_gpus()
    except ValueError as error:
        pytest.skip(str(error))
    if not cards:
        pytest.skip("there is no GPU")
    return sys.modules["hybridcc._cuda"]
