"""A trained cascade, which predicts, saves and loads without scikit-learn."""

from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Array, Doubles, Floats, is_native, native
from hybridcc.cascade.contributions import Averages, TrainingRows
from hybridcc.cascade.explainer import Explainer
from hybridcc.cascade.forest import Forest
from hybridcc.cascade.labelling import LEAST_ROWS, PROBES, Labeller, may_pay
from hybridcc.cascade.layers import Layer
from hybridcc.cascade.losses import softmax
from hybridcc.cascade.network import Network
from hybridcc.cascade.trends import Trends
from hybridcc.encoding.encoder import InputEncoder, Slots
from hybridcc.encoding.scaling import Scaler
from hybridcc.encoding.targets import Targets
from hybridcc.io.archive import Contents, assembling, read_archive, write_archive
from hybridcc.parallel.workers import Workers, map_rows
from hybridcc.wording import count

ROUND = "round {round}: {units} units, loss {loss:.4f}, score {score:.4f}, {seconds:.2f} s"
STOP_REASONS = {
    "stalled": "further rounds gained nothing",
    "solved": "every training row was right",
    "max_units": "max_units was reached",
    "max_time": "max_time was reached",
    "unfinished": "not yet; this is a checkpoint",
}


@dataclass(frozen=True, eq=False)
class CascadeModel:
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
    reference: Averages | TrainingRows | None = None  # What explanations start from.

    def __getstate__(self) -> dict[str, Any]:
        reference = self.reference and self.averages
        return {name: getattr(self, name) for name in self.__dataclass_fields__} | {
            "reference": reference
        }

    @property
    def kind(self) -> str:
        """The class of the estimator that grew it."""
        return "CascadeRegressor" if self.targets.classes is None else "CascadeClassifier"

    def summary(self) -> dict[str, str]:
        network, trees = self.network, len(self.forest.trees) if self.forest else 0
        depth = max(network.depths(), default=0)
        facts = {
            "hidden": count(network.units, "unit")
            + f" in {count(depth, 'layer')}" * bool(depth)
            + f", and {count(trees, 'tree')}" * bool(trees),
            "growth": str(self.parameters.get("growth")),
            "weights": f"{sum(layer.n_weights for layer in (*network.hidden, network.output)):,}",
            "stopped": STOP_REASONS[self.stop_reason],
        }
        if self.targets.classes is None:
            level = self.parameters.get("quantile")
            facts["loss"] = self.loss + f" {level}" * bool(level)
        return facts

    @property
    def loss(self) -> str:
        """A regression's."""
        return str(self.parameters.get("loss", "squared_error"))

    def ranked_importances(self) -> list[tuple[str, float]]:
        """Of the columns that have any, by name. The greatest is first."""
        shares, columns = self.averages.importances, self.encoder.schema.columns
        order = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
        return [(columns[place].name, float(shares[place])) for place in order]

    @property
    def score_name(self) -> str:
        """Of `score` in the history. D² is the share of a constant's loss that is gone."""
        if self.targets.classes is not None:
            return "accuracy"
        return "R²" if self.loss == "squared_error" else "D²"

    def predict(self, X: Any, n_threads: int | None = None) -> Array:
        """Labels, or numbers with a column for each target if there are several."""
        if (classes := self.targets.classes) is not None:
            return classes[self._best_classes(X, n_threads)]
        values = self._map(X, n_threads, self.numbers)
        return values[:, 0] if values.shape[1] == 1 else values

    def _best_classes(self, X: Any, n_threads: int | None) -> Array:
        """Their places among the classes."""
        slots, labeller = self.encoder.slots(X), None
        if len(slots) >= LEAST_ROWS and may_pay(self._hidden, self.network.width):
            engine = Workers(None, n_threads).engine
            some = np.random.default_rng(0).integers(len(slots), size=PROBES)
            labeller = Labeller.tried_on(self.native, engine, native(slots[some]))

        def run(engine: _core.Engine, rows: Array) -> Array:
            if labeller:
                return labeller.best_classes(engine, native(rows))
            return self.outputs(engine, rows).argmax(axis=1)

        return self._map(Slots(slots), n_threads, run)

    def predict_proba(self, X: Any, n_threads: int | None = None) -> Doubles:
        factor = self.inverse_temperature
        return self._map(X, n_threads, lambda *a: softmax(self.outputs(*a), factor))

    def explain(self, X: Any, n_threads: int | None = None) -> Doubles:
        """Each column's contribution to the raw output, and then the baseline."""
        explainer, factor = self.explainer, self.inverse_temperature

        def run(engine: _core.Engine, slots: Array) -> Doubles:
            if self.targets.classes is None:
                return explainer.of_numbers(engine, slots, self.linked(engine, slots))
            return factor * explainer.of_logits(engine, slots, self.outputs(engine, slots))

        widest = 4 * self.encoder.n_inputs * self.targets.n_outputs
        result = map_rows(run, self.encoder.slots(X), widest, n_threads)
        return result[:, :, 0] if self.targets.n_outputs == 1 else result

    def to_onnx(self, path: str | PathLike[str]) -> None:
        from hybridcc.cascade.export import cascade_graph

        cascade_graph(self).save(path)

    def outputs(self, engine: _core.Engine, slots: Array) -> Floats:
        return self.native.run(engine, native(slots))

    def numbers(self, engine: _core.Engine, slots: Array) -> Doubles:
        values = self.targets.numbers(self.outputs(engine, slots))
        if (excess := self.trends.excess(slots)) is None:
            return values
        more = np.einsum("rs,st->rt", excess, self.trends.slopes)
        if self.targets.logarithmic:
            return np.asarray(values * np.exp(more))
        return (values + more).clip(*self.targets.sides_of_zero())

    def linked(self, engine: _core.Engine, slots: Array) -> Doubles:
        """The numbers, on the scale on which trends add to them."""
        values = self.numbers(engine, slots)
        return np.log(values.clip(1e-300)) if self.targets.logarithmic else values

    def _map(self, X: Any, n_threads: int | None, run: Any) -> Array:
        slots = self.encoder.slots(X)
        copied = 0 if is_native(slots) else slots.shape[1]
        return map_rows(run, slots, max(copied, self.network.output.units), n_threads)

    @cached_property
    def explainer(self) -> Explainer:
        at_inputs = Scaler.identity(self.encoder.n_inputs).native(self.encoder.n_inputs, None)
        return Explainer(
            self.encoder, self.targets, self.trends, self._predictor(at_inputs), self.reference
        )

    @property
    def averages(self) -> Averages:
        """The first call lets go of the training rows."""
        if isinstance(self.reference, TrainingRows):
            object.__setattr__(self, "reference", self.explainer.averages)
        return self.reference if isinstance(self.reference, Averages) else self.explainer.averages

    @property
    def _hidden(self) -> tuple[Layer, ...]:
        """Those that count. If the trees alone do, only a warm start still needs the others."""
        return () if self.forest and not self.forest.network_weight else self.network.hidden

    def folded_layers(self) -> list[Layer]:
        """The hidden layers and the output, with the whitening and the blend in their weights."""
        scaler, output = self.encoder.scaler, self.network.output
        if forest := self.forest:
            output = replace(output, gain=output.gain * forest.network_weight, offset=forest.bias)
        width = 1 + self.encoder.n_inputs + sum(layer.units for layer in self._hidden)
        layers: list[Layer] = [*self._hidden, replace(output, weights=output.weights[:width])]
        return [layer.behind(scaler.axes, scaler.correction) for layer in layers]

    @cached_property
    def native(self) -> _core.Predictor:
        encoder = self.encoder
        return self._predictor(encoder.scaler.native(len(encoder.schema.slots), encoder.features))

    def _predictor(self, scaler: _core.Scaler) -> _core.Predictor:
        trees = self.forest.native(self.encoder.n_inputs) if self.forest else None
        return _core.Predictor(scaler, tuple(layer.native for layer in self.folded_layers()), trees)

    def to_contents(self) -> Contents:
        own = {
            "kind": self.kind,
            "parameters": self.parameters,
            "inverse_temperature": self.inverse_temperature,
            "history": self.history,
            "metrics": self.metrics,
            "stop_reason": self.stop_reason,
        }
        parts = self.encoder, self.targets, self.network, self.forest
        arrays = self.trends.arrays() | (self.averages.arrays() if self.reference else {})
        return Contents.joined(
            Contents(own, arrays), *(part.to_contents() for part in parts if part)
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
            Averages.read(contents.arrays, targets.n_outputs, len(encoder.schema.columns)),
        )

    def save(self, path: str | PathLike[str]) -> None:
        write_archive(path, self.to_contents())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "CascadeModel":
        contents = read_archive(path)
        with assembling(path):
            return cls.from_contents(contents)
