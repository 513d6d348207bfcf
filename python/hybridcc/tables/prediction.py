"""The columns of `hybridcc predict`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hybridcc.arrays import Array
from hybridcc.encoding.targets import label_codes
from hybridcc.io.outputs import Kind, has_header
from hybridcc.parallel import communicator
from hybridcc.tables.shard import Shard
from hybridcc.tables.streaming import map_pieces

_STEMS = "prediction", "status", "probability", "baseline"  # Of the last column of an output.


def _is_own_header(names: list[str]) -> bool:
    stems = [name.lstrip("'").partition("_")[0] for name in names]
    return "prediction" in stems and stems[-1] in _STEMS


PREDICTIONS = Kind("file of predictions", has_header(_is_own_header))


def target_names(model: Any) -> list[str]:
    """Those of its table. A model that was fitted in Python has y, or y0, y1, …."""
    targets = model.targets_
    several = targets.classes is None and targets.n_outputs > 1
    return list(targets.names) or (
        [f"y{i}" for i in range(targets.n_outputs)] if several else ["y"]
    )


def predict(
    model: Any,
    path: str | Path,
    probabilities: bool = False,
    keep: Sequence[str] = (),
    comm: Any = None,
    explain: bool = False,
) -> Iterator[pa.Table]:
    """Yield the columns of `hybridcc predict`, with a row for each row of the file.

    Labels and the columns to `keep` are text. An empty row gives nulls. All ranks of `comm` must
    exhaust the iterator, and only rank 0 gets anything.
    """
    classes, targets = model.targets_.classes, target_names(model)
    if probabilities and (classes is None or not hasattr(model, "predict_proba")):
        kind = "CascadeRegressor" if classes is None else type(model).__name__
        raise ValueError(f"a {kind} gives no probabilities")
    names = ["prediction"] if len(targets) == 1 else [f"prediction_{name}" for name in targets]
    names += ["status"] * hasattr(model, "rejects")
    if probabilities:
        names += [f"probability_{label}" for label in classes.astype(str)]
    if explain:
        names += _names_of_contributions(model, targets)
    if taken := set(keep) & set(names):
        raise ValueError(f"--keep {min(taken)}: the output has a column of that name already")

    def answers(model: Any, X: Any) -> list[Any]:
        if classes is None:
            values, codes = model.predict(X), None
            columns = list(values.reshape(len(values), -1).T)
        else:
            shares = model.predict_proba(X) if probabilities else None
            codes = label_codes(classes, model.predict(X)) if shares is None else shares.argmax(1)
            columns = [pa.array(classes.astype(str)).take(codes)]
            if hasattr(model, "rejects"):
                columns.append(np.where(model.rejects(X), "unknown", "match"))
            if shares is not None:
                columns += list(shares.round(6).T)
        return columns + (_contributions(model.explain(X), codes) if explain else [])

    def work(model: Any, X: Any, piece: Shard) -> pa.Table:
        kept = list(dict.fromkeys(map(piece.table.find, keep)))
        columns = [_as_typed(name, piece.cells(name)) for name in kept]
        columns += [pa.nulls(0)] * len(names) if X is None else answers(model, X)
        table = pa.table(columns, kept + names)
        if not piece.table.skipped:
            return table
        rows = np.insert(np.arange(len(piece)), piece.table.empty_rows, -1)
        return table.take(pa.array(rows, mask=rows < 0))

    outputs = len(names) + len(keep) + explain * model.targets_.n_outputs * len(names)
    return map_pieces(model, Path(path), keep, outputs, communicator(comm), work)


def _names_of_contributions(model: Any, targets: list[str]) -> list[str]:
    names = []
    for infix in [f"_{name}" for name in targets] if len(targets) > 1 else [""]:
        names += [f"contribution{infix}_{column.name}" for column in model.encoder_.schema.columns]
        names.append(f"baseline{infix}")
    return names


def _contributions(explained: Array, codes: Array | None) -> list[Array]:
    """Of classes, only those to the one that was predicted."""
    if codes is not None:
        return list(explained[np.arange(len(codes)), :, codes].round(6).T + 0.0)  # Not −0.
    return list(np.atleast_3d(explained).T.reshape(-1, len(explained)))


def _as_typed(name: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        return cells.cast(pa.string())
    except pa.ArrowException as error:
        raise ValueError(f"column {name!r} holds {cells.type}, which CSV cannot") from error
