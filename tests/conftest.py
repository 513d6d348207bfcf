import logging

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")
pytest.register_assert_rewrite("support")


@pytest.fixture(autouse=True)
def _restore_logging():
    """The command takes over logging, and some tests run it in this process."""
    yield
    logger = logging.getLogger("hybridcc")
    logger.handlers, logger.propagate = [], True
