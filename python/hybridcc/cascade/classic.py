"""Classic growth: Fahlman and Lebiere's cascade-correlation, one unit a round."""

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Floats
from hybridcc.cascade.blocks import Lesson, Trained
from hybridcc.cascade.cache import Cache
from hybridcc.cascade.config import Config
from hybridcc.cascade.layers import DenseLayer
from hybridcc.cascade.losses import Classification, Loss
from hybridcc.cascade.network import Network
from hybridcc.encoding.rows import Sample

# Baluja and Fahlman's handicap: a unit that deepens the network must be clearly the better one.
_DESCENDANT_HANDICAP = 0.8


def train(lesson: Lesson) -> Trained:
    """Add a unit, unless this is round 0, and retrain the outputs. A collective call."""
    config, cache, train, units, _, _ = lesson
    classifies = isinstance(cache.loss, Classification)
    n_rows, mass = cache.workers.shards.allreduce(np.array([len(train), train.weights.sum()]))
    weights = (train.weights / (mass / n_rows)).astype(np.float32)
    targets = _targets(cache.loss, train)
    epochs = 0
    if units:
        network, epochs = _add_unit(lesson, weights, targets)
        cache.install(network)

    output = cache.network.output.weights.copy()
    # A linear output does not saturate, so a step that suits a sigmoid would overshoot.
    rate = config.learning_rate_scale / n_rows / (1 if classifies else len(output))
    more_epochs, solved = _core.train_outputs(
        cache.workers.engine,
        cache.features,
        rows=train.rows,
        weights=weights,
        targets=targets,
        activation="sigmoid" if classifies else "identity",
        quickprop=_core.Quickprop(
            rate=rate,
            growth=2,
            decay=1e-4,
            patience=8,
            max_epochs=int(config.steps),
            least_change=0.01,
        ),
        output=output,
    )
    return Trained(cache.network.with_output(output), epochs + more_epochs, solved)


def _targets(loss: Loss, train: Sample) -> Floats:
    targets = loss.targets[train.rows]
    if isinstance(loss, Classification):
        wanted = targets[:, None] == np.arange(loss.n_outputs)
        return wanted.astype(np.float32) - np.float32(0.5)
    return targets.astype(np.float32)


def _residuals(cache: Cache, train: Sample, weights: Floats, targets: Floats) -> Floats:
    """The outputs' errors, centred and divided by their summed square, as S needs them."""
    if isinstance(cache.loss, Classification):
        values = cache.values_of(
            DenseLayer.plain(cache.network.output.weights, "sigmoid"), train.rows
        )
        errors = (values - targets) * (0.25 - values * values + _core.SLOPE_OFFSET)
    else:
        errors = cache.outputs[train.rows] - targets
    weighted = errors * weights[:, None].astype(np.float64)
    sums = np.r_[weights.sum(dtype=np.float64), (weighted * errors).sum(), weighted.sum(axis=0)]
    (mass, squared), totals = np.split(cache.workers.shards.allreduce(sums), [2])
    return ((errors - totals / mass) / max(squared, 1e-12)).astype(np.float32)


def _add_unit(lesson: Lesson, weights: Floats, targets: Floats) -> tuple[Network, int]:
    config, cache, train, _, _, rng = lesson
    network = cache.network
    connected, handicap = _connections(config, network)
    pool = rng.uniform(-1, 1, connected.shape).astype(np.float32) * connected
    covariances = np.empty((network.output.units, config.pool_size), np.float32)
    epochs = _core.train_pool(
        cache.workers.engine,
        cache.features,
        rows=train.rows,
        weights=weights,
        residuals=_residuals(cache, train, weights, targets),
        activation=config.activation,
        quickprop=_core.Quickprop(
            # S is already divided by the summed error, so more rows do not steepen it.
            rate=config.learning_rate_scale / network.width,
            growth=2,
            decay=0,
            patience=8,
            max_epochs=int(config.steps),
            least_change=0.03,
        ),
        connected=connected,
        pool=pool,
        covariances=covariances,
    )
    winner = np.argmax(np.abs(covariances).sum(axis=0) * handicap)
    unit = DenseLayer.plain(pool[:, [winner]], config.activation)
    output = np.vstack([network.output.weights, -covariances[:, winner]])
    return network.with_layer(unit, output), epochs


def _connections(config: Config, network: Network) -> tuple[Floats, Floats]:
    """Which features each candidate reads, and the factor on its score.

    Half the pool may be siblings of the deepest units, and so do not read them.
    """
    connected = np.ones((network.width, config.pool_size), np.float32)
    handicap = np.ones(config.pool_size, np.float32)
    if config.siblings and network.hidden:
        depths = np.repeat(network.depths(), [layer.units for layer in network.hidden])
        connected[-len(depths) :, 1::2] = (depths < depths.max())[:, None]
        handicap[::2] = _DESCENDANT_HANDICAP
    return connected, handicap
