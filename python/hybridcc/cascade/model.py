"""A trained cascade, which predicts, saves and loads without scikit-learn."""

from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Array, Doubles, Floats, native
from hybridcc.cascade.forest import Forest
from hybridcc.cascade.layers import Packed
from hybridcc.cascade.losses import softmax
from hybridcc.cascade.network import Network
from hybridcc.cascade.trends import Trends
from hybridcc.encoding.encoder import InputEncoder
from hybridcc.encoding.targets import Targets
from hybridcc.io.archive import Contents, assembling, read_archive, write_archive
from hybridcc.parallel.workers import map_rows

ROUND = "round {round}: {units} units, loss {loss:.4f}, score {score:.4f}, {seconds:.2f} s"
STOP_REASONS = {
    "stalled": "further rounds gained nothing",
    "solved": "every training row was right",
    "max_units": "max_units was reached",
    "max_time": "max_time was reached",
    "unfinished": "not yet; this is a checkpoint",
}


@dataclass(frozen=True, eq=False)
class CascadeModel(Packed):
    encoder: InputEncoder
    targets: Targets
    network: Network
    inverse_temperature: float
    history: list[Any]
    metrics: dict[str, Any]  # On the validation rows. See metrics.py.
    stop_reason: str
    parameters: dict[str, Any]  # Of the estimator that grew it.
    trends: Trends
    forest: Forest | None = None

    @property
    def score_name(self) -> str:
        """Of `score` in the history. D² is the share of a constant's loss that is gone."""
        if self.targets.classes is not None:
            return "accuracy"
        return "R²" if self.parameters.get("loss", "squared_error") == "squared_error" else "D²"

    def predict(self, X: Any, n_threads: int | None = None) -> Array:
        """Labels, or numbers with a column for each target if there are several."""
        if (classes := self.targets.classes) is not None:
            return classes[self._map(X, n_threads, lambda *a: self.outputs(*a).argmax(axis=1))]
        values = self._map(X, n_threads, self.numbers)
        return values[:, 0] if values.shape[1] == 1 else values

    def predict_proba(self, X: Any, n_threads: int | None = None) -> Doubles:
        factor = self.inverse_temperature
        return self._map(X, n_threads, lambda *a: softmax(self.outputs(*a), factor))

    def outputs(self, engine: _core.Engine, slots: Array) -> Floats:
        return self.native.run(engine, native(self.encoder.unscaled(engine, slots)))

    def numbers(self, engine: _core.Engine, slots: Array) -> Doubles:
        scaler = self.targets.scaler
        assert scaler is not None
        values = self.targets.numbers(self.outputs(engine, slots))
        if (more := self.trends.beyond(slots)) is None:
            return values
        if self.targets.logarithmic:
            return np.asarray(values * np.exp(more))
        # No trend takes a target across zero, if training never did.
        ends = np.where(scaler.low >= 0, 0, -np.inf), np.where(scaler.high <= 0, 0, np.inf)
        return (values + more).clip(*ends)

    def linked(self, engine: _core.Engine, slots: Array) -> Doubles:
        """The numbers, on the scale on which trends add to them."""
        values = self.numbers(engine, slots)
        return np.log(values.clip(1e-300)) if self.targets.logarithmic else values

    def _map(self, X: Any, n_threads: int | None, run: Any) -> Array:
        widest = max(self.encoder.n_inputs, self.network.output.units)
        return map_rows(run, self.encoder.slots(X), widest, n_threads)

    @cached_property
    def native(self) -> _core.Predictor:
        """The whitening is folded into the weights, so that no row need pass through it."""
        scaler, output, trees = self.encoder.scaler, self.network.output, None
        if forest := self.forest:
            output = replace(output, gain=output.gain * forest.network_weight, offset=forest.bias)
            trees = forest.native(self.encoder.n_inputs)
        layers = (*self.network.hidden, output)
        natives = tuple(layer.behind(scaler.axes, scaler.correction).native for layer in layers)
        return _core.Predictor(*scaler.kernel_arguments, natives, trees)

    def to_contents(self) -> Contents:
        own = {
            "kind": "CascadeRegressor" if self.targets.classes is None else "CascadeClassifier",
            "parameters": self.parameters,
            "inverse_temperature": self.inverse_temperature,
            "history": self.history,
            "metrics": self.metrics,
            "stop_reason": self.stop_reason,
        }
        parts = self.encoder, self.targets, self.network, self.forest
        return Contents.joined(
            Contents(own, self.trends.arrays()), *(part.to_contents() for part in parts if part)
        )

    @classmethod
    def from_contents(cls, contents: Contents) -> "CascadeModel":
        encoder, targets = InputEncoder.from_contents(contents), Targets.from_contents(contents)
        network = Network.from_contents(contents, encoder.n_inputs, targets.n_outputs)
        metadata = contents.metadata
        history, reason = list(metadata["history"]), metadata["stop_reason"]
        if reason not in STOP_REASONS or not all(map(ROUND.format_map, history)):
            raise ValueError("the history or the reason for stopping is unknown")
        factor, parameters = float(metadata["inverse_temperature"]), dict(metadata["parameters"])
        return cls(
            encoder,
            targets,
            network,
            factor,
            history,
            dict(metadata["metrics"]),
            reason,
            parameters,
            Trends.read(contents.arrays, len(encoder.schema.slots), targets.n_outputs),
            Forest.from_contents(
                contents, encoder.n_inputs, targets.n_outputs, targets.classes is not None
            )
            if "blend" in metadata
            else None,
        )

    def save(self, path: str | PathLike[str]) -> None:
        write_archive(path, self.to_contents())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "CascadeModel":
        contents = read_archive(path)
        with assembling(path):
            return cls.from_contents(contents)
