import sys

import pytest

from hybridcc.cascade.trainers import cuda as cuda_trainer
from hybridcc.parallel.gpus import visible_gpus
from support import emulated_back_end


@pytest.fixture
def emulated(monkeypatch):
    monkeypatch.setitem(sys.modules, "hybridcc._cuda", module := emulated_back_end())
    monkeypatch.setattr(cuda_trainer, "_checked_gpus", set())
    return module


@pytest.fixture(params=["emulated", "real"])
def cuda(request):
    """The back end on an emulated GPU, and then on a real one if there is any."""
    if request.param == "emulated":
        return request.getfixturevalue("emulated")
    try:
        gpus = visible_gpus()
    except ValueError as error:
        pytest.skip(str(error))
    if not gpus:
        pytest.skip("there is no GPU")
    return sys.modules["hybridcc._cuda"]
