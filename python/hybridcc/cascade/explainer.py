"""Shares out a cascade's outputs among the caller's columns. See docs/algorithm.md."""

from functools import partial

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Array, Doubles, Floats
from hybridcc.cascade.contributions import (
    Averages,
    Differences,
    Ownership,
    TrainingRows,
    adding_up,
    centred,
)
from hybridcc.cascade.trends import Trends
from hybridcc.encoding.encoder import InputEncoder
from hybridcc.encoding.targets import Targets
from hybridcc.parallel import single_engine


class Explainer:
    """Its results are rows × (columns + 1) × outputs, and add up to the totals that it is given."""

    def __init__(
        self,
        encoder: InputEncoder,
        targets: Targets,
        trends: Trends,
        predictor: _core.Predictor,
        reference: Averages | TrainingRows | None,
    ) -> None:
        """The `predictor` reads scaled inputs."""
        self._encoder, self._targets, self._trends = encoder, targets, trends
        self._predictor, engine = predictor, single_engine()
        self._ownership = Ownership.of(encoder)
        self._differences = Differences.of(encoder, partial(self._by_input, engine))
        contributions = partial(self._contributions, engine)
        if isinstance(reference, TrainingRows):
            scaled = self._scaled(engine, reference.slots)
            reference = Averages.of(contributions(scaled), reference.weights)
        self.averages = reference or Averages.guessed(
            contributions, encoder.scaler, targets.n_outputs
        )
        at_mean = predictor.run(engine, np.zeros((1, encoder.n_inputs)))
        self._baseline = at_mean + self.averages.means.sum(axis=1)

    def of_logits(self, engine: _core.Engine, slots: Array, logits: Floats) -> Doubles:
        return adding_up(self._from_means(engine, slots), centred(self._baseline), centred(logits))

    def of_numbers(self, engine: _core.Engine, slots: Array, totals: Doubles) -> Doubles:
        """With a logarithmic link, the `totals` are the logarithms of the predictions."""
        parts, scaler, trends = self._from_means(engine, slots), self._targets.scaler, self._trends
        assert scaler is not None
        if self._targets.logarithmic:
            baseline = self._baseline + np.log(scaler.scale.clip(1e-300))
        else:
            parts *= scaler.scale[:, None]
            baseline = scaler.undo(self._baseline)
        if (excess := trends.excess(slots)) is not None:
            owners = self._encoder.schema.columns_of_slots[trends.slots]
            for column, beyond, slopes in zip(owners, excess.T, trends.slopes, strict=True):
                parts[:, :, column] += np.outer(beyond, slopes)
        return adding_up(parts, baseline, totals)

    def _from_means(self, engine: _core.Engine, slots: Array) -> Doubles:
        return self._contributions(engine, self._scaled(engine, slots)) - self.averages.means

    def _scaled(self, engine: _core.Engine, slots: Array) -> Floats:
        return self._encoder.scaler.parts()[0].apply(engine, self._encoder.unscaled(engine, slots))

    def _by_input(self, engine: _core.Engine, scaled: Floats) -> Array:
        shape = len(scaled), self._targets.n_outputs, scaled.shape[1]
        return self._predictor.attribute(engine, scaled).reshape(shape)

    def _contributions(self, engine: _core.Engine, scaled: Floats) -> Doubles:
        """Rows × outputs × columns. They add up to the outputs less those of the mean inputs."""
        parts = self._ownership.by_column(self._by_input(engine, scaled))
        if self._differences:
            self._differences.share_out(scaled, parts)
        return parts if self._targets.classes is None else centred(parts)
