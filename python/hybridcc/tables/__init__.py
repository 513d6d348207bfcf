"""What the table commands do, for Python. With `comm`, every rank makes the same calls.

>>> table = read_training_table(Request("plants.csv", ["height"]))  # doctest: +SKIP
>>> model = table.fit(table.estimator(random_state=0))  # doctest: +SKIP
>>> score(model, "more.csv")["r2"]  # doctest: +SKIP
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hybridcc.io.table import TableError
from hybridcc.tables.prediction import predict
from hybridcc.tables.scoring import score

if TYPE_CHECKING:
    from hybridcc.tables.training import Request, TrainingTable, read_training_table

__all__ = ["Request", "TableError", "TrainingTable", "predict", "read_training_table", "score"]


def __getattr__(name: str) -> Any:
    # Only training needs scikit-learn, which takes a second to import.
    if name in __all__:
        return getattr(import_module("hybridcc.tables.training"), name)
    raise AttributeError(f"module 'hybridcc.tables' has no attribute {name!r}")
