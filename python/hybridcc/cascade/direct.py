"""Round 0 of block growth: the direct weights from inputs to outputs."""

import math

import numpy as np
from scipy import linalg, sparse

from hybridcc.arrays import Floats
from hybridcc.cascade.blocks import Lesson, Trained
from hybridcc.cascade.cache import Cache, score
from hybridcc.cascade.network import Network
from hybridcc.encoding.rows import Sample
from hybridcc.parallel import one_blas_thread

_NEARLY_LINEAR = 0.9  # Accuracy or R².


def constant(cache: Cache, train: Sample) -> Network:
    """The network that ignores its inputs. A collective call."""
    cache.base_outputs = cache.loss.best_constant(cache.workers.shards, train)
    weights = np.zeros_like(cache.network.output.weights)
    weights[0] = cache.base_outputs
    return cache.network.with_output(weights)


def train(lesson: Lesson) -> Trained:
    """A rough linear model is start enough for a block, unless it may be all there is."""
    cache, (rough, *thorough) = lesson.cache, lesson.config.direct_steps
    if lesson.config.centroids:
        return Trained(cache.network.with_output(_discriminant(lesson)))
    trained = _descend(lesson, rough)
    for steps in thorough:
        rows = lesson.train.first(500, cache.workers.shards)
        if score([(cache, trained.network, rows)]).quality >= _NEARLY_LINEAR:
            trained = _descend(lesson, steps)
    return trained


def _descend(lesson: Lesson, steps: int) -> Trained:
    cache, workers = lesson.cache, lesson.cache.workers
    weights = np.zeros_like(cache.network.output.weights)
    weights[0] = cache.base_outputs
    rows = math.ceil(lesson.config.direct_batch / workers.shards.size)
    batches = lesson.train.draw(workers.local_engine, lesson.rng, steps, rows)
    taken = cache.train_on_host(
        workers.engine_of_ranks(True, timed=False)
        if workers.shards.size > 1
        else workers.local_engine,
        loss=cache.loss.native,
        smoothing=0,
        batches=batches,
        settings=lesson.settings(0, 0.2 / math.sqrt(len(weights)), steps),
        units=np.zeros((0, 0), np.float32),
        output=weights[1:],
        bias=weights[0],
        shrinkage=0,
        share=lesson.share(),
        period=lesson.config.period,
    )
    return Trained(cache.network.with_output(weights), taken)


def _discriminant(lesson: Lesson) -> Floats:
    """Linear discriminant analysis: the nearest centroid, once the classes' spread is whitened.

    With many classes of few rows, descent would meet each class too seldom to place it.
    """
    cache, train, shards = lesson.cache, lesson.train, lesson.cache.workers.shards
    classes, weights = cache.loss.n_outputs, train.weights / shards.allreduce(train.weights.sum())
    inputs, labels = cache.features[0][train.rows].astype(float), cache.loss.targets[train.rows]
    members = sparse.csr_array((weights, (labels, np.arange(len(train)))), (classes, len(train)))
    shares = shards.allreduce(members.sum(axis=1))
    centroids = shards.allreduce(members @ inputs) / shares.clip(1e-300)[:, None]
    inputs -= centroids[labels]
    rows, width = shards.allreduce(len(train)), inputs.shape[1]
    with one_blas_thread():
        within = shards.allreduce((inputs.T * weights) @ inputs)
        # The fewer the rows beside the columns, the less of their covariance can be trusted.
        doubt = width / (width + max(rows - classes, 0) / 4)
        within = (1 - doubt) * within + doubt * (np.trace(within) / width + 1e-3) * np.eye(width)
        slopes = linalg.solve(within, centroids.T, assume_a="pos")
    # Class sizes count only as far as they differ by more than chance.
    trust = max(0, 1 - 1 / classes / rows / max(shares.var(), 1e-300))
    priors = (trust * shares + (1 - trust) / classes) * (shares > 0)
    intercepts = np.log(priors.clip(1e-30)) - (slopes * centroids.T).sum(axis=0) / 2
    return cache.workers.comm.broadcast(np.vstack([intercepts, slopes]).astype(np.float32))
