"""Classic growth: Fahlman and Lebiere's cascade-correlation, one unit a round."""

from dataclasses import dataclass

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Floats
from hybridcc.models.cascade.cache import Cache
from hybridcc.models.cascade.growth import Proposal
from hybridcc.models.cascade.network import Network
from hybridcc.models.layers import Layer
from hybridcc.models.objectives import Classification, Objective
from hybridcc.models.preparation.sampling import Sample

# Baluja and Fahlman's handicap: a unit that deepens the network must be clearly the better one.
_DESCENDANT_HANDICAP = 0.8


@dataclass(frozen=True)
class ClassicRule:
    objective: Objective
    activation: str
    pool_size: int
    siblings: bool
    max_epochs: int
    learning_rate: float
    units_a_round = 1

    def recipes(self, units: int) -> int:
        return 1

    def propose(
        self, cache: Cache, train: Sample, units: int, recipe: int, rng: np.random.Generator
    ) -> Proposal:
        n_rows, mass = cache.workers.shards.total(np.array([len(train), train.weights.sum()]))
        weights = (train.weights / (mass / n_rows)).astype(np.float32)
        targets = self._targets(train)
        epochs = 0
        if units:
            network, epochs = self._add_unit(cache, train, weights, targets, rng)
            cache.install(network)

        output = cache.network.output.weights.copy()
        # A linear output does not saturate, so a step that suits a sigmoid would overshoot.
        rate = self.learning_rate / n_rows / (1 if self._classifies else len(output))
        more_epochs, solved = _core.train_outputs(
            cache.workers.engine,
            cache.features,
            rows=train.rows,
            weights=weights,
            targets=targets,
            activation="sigmoid" if self._classifies else "identity",
            quickprop=_core.Quickprop(
                rate=rate,
                growth=2,
                decay=1e-4,
                patience=8,
                max_epochs=self.max_epochs,
                least_change=0.01,
            ),
            output=output,
        )
        return Proposal(cache.network.with_output(output), epochs + more_epochs, solved)

    @property
    def _classifies(self) -> bool:
        return isinstance(self.objective, Classification)

    def _targets(self, train: Sample) -> Floats:
        targets = self.objective.targets[train.rows]
        if self._classifies:
            wanted = targets[:, None] == np.arange(self.objective.n_outputs)
            return wanted.astype(np.float32) - np.float32(0.5)
        return targets.astype(np.float32)

    def _residuals(self, cache: Cache, train: Sample, weights: Floats, targets: Floats) -> Floats:
        """The outputs' errors, centred and divided by their summed square, as S needs them."""
        if self._classifies:
            values = cache.values_of(
                Layer.plain(cache.network.output.weights, "sigmoid"), train.rows
            )
            errors = (values - targets) * (0.25 - values * values + _core.SLOPE_OFFSET)
        else:
            errors = cache.outputs[train.rows] - targets
        weighted = errors * weights[:, None].astype(np.float64)
        sums = np.r_[weights.sum(dtype=np.float64), (weighted * errors).sum(), weighted.sum(axis=0)]
        (mass, squared), totals = np.split(cache.workers.shards.total(sums), [2])
        return ((errors - totals / mass) / max(squared, 1e-12)).astype(np.float32)

    def _add_unit(
        self,
        cache: Cache,
        train: Sample,
        weights: Floats,
        targets: Floats,
        rng: np.random.Generator,
    ) -> tuple[Network, int]:
        network = cache.network
        connected, handicap = self._connections(network)
        pool = rng.uniform(-1, 1, connected.shape).astype(np.float32) * connected
        covariances = np.empty((network.output.units, self.pool_size), np.float32)
        epochs = _core.train_pool(
            cache.workers.engine,
            cache.features,
            rows=train.rows,
            weights=weights,
            residuals=self._residuals(cache, train, weights, targets),
            activation=self.activation,
            quickprop=_core.Quickprop(
                # S is already divided by the summed error, so more rows do not steepen it.
                rate=self.learning_rate / network.width,
                growth=2,
                decay=0,
                patience=8,
                max_epochs=self.max_epochs,
                least_change=0.03,
            ),
            connected=connected,
            pool=pool,
            covariances=covariances,
        )
        winner = np.argmax(np.abs(covariances).sum(axis=0) * handicap)
        unit = Layer.plain(pool[:, [winner]], self.activation)
        output = np.vstack([network.output.weights, -covariances[:, winner]])
        return network.with_layer(unit, output), epochs

    def _connections(self, network: Network) -> tuple[Floats, Floats]:
        """Which features each candidate reads, and the factor on its score.

        Half the pool may be siblings of the deepest units, and so do not read them.
        """
        connected = np.ones((network.width, self.pool_size), np.float32)
        handicap = np.ones(self.pool_size, np.float32)
        if self.siblings and network.hidden:
            depths = np.repeat(network.depths(), [layer.units for layer in network.hidden])
            connected[-len(depths) :, 1::2] = (depths < depths.max())[:, None]
            handicap[::2] = _DESCENDANT_HANDICAP
        return connected, handicap
