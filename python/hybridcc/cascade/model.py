"""A trained cascade, which predicts, saves and loads without scikit-learn."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from os import PathLike
from typing import Any

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Array, Doubles, Floats, is_native, native
from hybridcc.cascade.explaining import Averages, Ownership, TrainingRows, adding_up, centred
from hybridcc.cascade.forest import Forest
from hybridcc.cascade.labelling import PROBES, Labeller, may_pay
from hybridcc.cascade.layers import Layer, Packed
from hybridcc.cascade.losses import softmax
from hybridcc.cascade.network import Network
from hybridcc.cascade.trends import Trends
from hybridcc.encoding.encoder import InputEncoder, Slots
from hybridcc.encoding.scaling import Scaler
from hybridcc.encoding.targets import Targets
from hybridcc.io.archive import Contents, assembling, read_archive, write_archive
from hybridcc.parallel.workers import Workers, map_rows, simd_levels, single_engine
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
    reference: Averages | TrainingRows | None = None  # What explanations start from.

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"reference": self.reference and self.averages}

    @property
    def kind(self) -> str:
        """The class of the estimator that grew it."""
        return "CascadeRegressor" if self.targets.classes is None else "CascadeClassifier"

    def summary(self) -> dict[str, str]:
        network, trees = self.network, len(self.forest.trees) if self.forest else 0
        depth = max(network.depths(), default=0)
        facts = {
            "hidden": f"{count(network.units, 'unit')} in {count(depth, 'layer')}"
            + f", and {count(trees, 'tree')}" * bool(trees),
            "growth": str(self.parameters.get("growth")),
            "weights": f"{self._hidden_weights + network.output.n_weights:,}",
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
            return classes[self.best_classes(X, n_threads)]
        values = self._map(X, n_threads, self.numbers)
        return values[:, 0] if values.shape[1] == 1 else values

    def best_classes(self, X: Any, n_threads: int | None = None) -> Array:
        """Their places among the classes."""
        slots, labeller = self.encoder.slots(X), None
        if len(slots) > 1 and may_pay(
            len(slots), self._hidden_weights, self.network.width, simd_levels()[-1]
        ):
            engine = Workers(None, n_threads).engine
            some = np.random.default_rng(0).integers(len(slots), size=PROBES)
            labeller = Labeller.tried_on(self.native, engine, native(slots[some]))

        def run(engine: _core.Engine, rows: Array) -> Array:
            if labeller:
                return labeller.best_classes(engine, native(rows))
            return self.outputs(engine, rows).argmax(axis=1)

        return self._map(Slots(slots), n_threads, run)

    @cached_property
    def _hidden_weights(self) -> int:
        return sum(layer.n_weights for layer in self.network.hidden)

    def predict_proba(self, X: Any, n_threads: int | None = None) -> Doubles:
        factor = self.inverse_temperature
        return self._map(X, n_threads, lambda *a: softmax(self.outputs(*a), factor))

    def explain(self, X: Any, n_threads: int | None = None) -> Doubles:
        """Each column's contribution to the raw output, and then the baseline."""
        widest = 4 * self.encoder.n_inputs * self.targets.n_outputs
        result = map_rows(self._explained, self.encoder.slots(X), widest, n_threads)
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

    def _explained(self, engine: _core.Engine, slots: Array) -> Doubles:
        means, scaler = self.averages.means, self.targets.scaler
        parts = self._contributions(engine, self._scaled(engine, slots))
        parts -= means
        baseline = self._outputs_at_mean + means.sum(axis=1)
        if scaler is None:
            factor, totals = self.inverse_temperature, centred(self.outputs(engine, slots))
            parts *= factor
            return adding_up(parts, factor * centred(baseline), factor * totals)
        if self.targets.logarithmic:
            baseline += np.log(scaler.scale.clip(1e-300))
        else:
            parts *= scaler.scale[:, None]
            baseline = scaler.undo(baseline)
        if (excess := self.trends.excess(slots)) is not None:
            owners = self.encoder.schema.columns_of_slots[self.trends.slots]
            for column, beyond, slopes in zip(owners, excess.T, self.trends.slopes, strict=True):
                parts[:, :, column] += np.outer(beyond, slopes)
        return adding_up(parts, baseline, self.linked(engine, slots))

    def _scaled(self, engine: _core.Engine, slots: Array) -> Floats:
        return self.encoder.scaler.parts()[0].apply(engine, self.encoder.unscaled(engine, slots))

    def _contributions(self, engine: _core.Engine, scaled: Floats) -> Doubles:
        """Rows × outputs × columns. They add up to the outputs less those of the mean inputs."""
        by_input = self.native.attribute(engine, scaled)
        shape = len(scaled), self.targets.n_outputs, scaled.shape[1]
        parts = self._ownership.by_column(by_input.reshape(shape))
        return parts if self.targets.classes is None else centred(parts)

    @cached_property
    def _outputs_at_mean(self) -> Floats:
        n_inputs = self.encoder.n_inputs
        at_inputs = self._predictor(Scaler.identity(n_inputs).native(n_inputs, None))
        return at_inputs.run(single_engine(), np.zeros((1, n_inputs)))

    @cached_property
    def _ownership(self) -> Ownership:
        return Ownership.of(self.encoder)

    @cached_property
    def averages(self) -> Averages:
        reference, engine = self.reference, single_engine()
        contributions = partial(self._contributions, engine)
        if isinstance(reference, TrainingRows):
            scaled = self._scaled(engine, reference.slots)
            return Averages.of(contributions(scaled), reference.weights)
        scaler = self.encoder.scaler
        return reference or Averages.guessed(contributions, scaler, self.targets.n_outputs)

    def folded_layers(self) -> list[Layer]:
        """The hidden layers and the output, with the whitening and the blend in their weights."""
        scaler, output = self.encoder.scaler, self.network.output
        if forest := self.forest:
            output = replace(output, gain=output.gain * forest.network_weight, offset=forest.bias)
        layers: list[Layer] = [*self.network.hidden, output]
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
