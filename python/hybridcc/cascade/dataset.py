"""The scaled rows that a cascade trains on, dealt to the shards and split into folds."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from hybridcc.arrays import Array, Floats, Indices, Rows, Values
from hybridcc.cascade import int8
from hybridcc.cascade.config import Config
from hybridcc.cascade.folds import Fold, plan_folds
from hybridcc.cascade.losses import Loss, loss_for
from hybridcc.cascade.mixing import Shard, are_mixed, mix
from hybridcc.encoding.encoder import InputEncoder
from hybridcc.encoding.examples import Examples
from hybridcc.encoding.rows import Sample
from hybridcc.parallel import Workers


@dataclass(frozen=True, eq=False)
class Dataset:
    inputs: Values
    loss: Loss  # With each row's targets.
    folds: list[Fold]
    check: int8.QuantisationCheck | None = None


def prepare(
    workers: Workers,
    config: Config,
    encoder: InputEncoder,
    unscaled: Rows,
    examples: Examples,
    given_validation: tuple[Array, Array, Array] | None,
    seed: int,
) -> Dataset:
    """`given_validation` has slots, answers and weights. A collective call."""
    engine, scaler, shards = workers.engine, encoder.scaler, workers.shards
    quantised = config.precision == "int8" and int8.is_wide(scaler)
    loss = loss_for(examples.answers, examples.n_classes)
    shard = Shard(unscaled, loss, examples.keys, examples.sample)
    exact: Callable[[Indices], Floats]
    # A candidate that sees only one shard needs it to be truly like the others.
    if shards.size > 1 and (
        config.sharing == "pool" or examples.grouped or not are_mixed(workers, scaler, shard)
    ):
        shard = mix(workers, scaler, shard)
        exact = shard.table.__getitem__
        inputs = int8.quantise(engine, shard.table) if quantised else shard.table[:]
    else:
        inputs = scaler.apply_together(workers, unscaled, quantised)
        exact = lambda rows: scaler.apply(engine, unscaled, rows)  # noqa: E731
    _, loss, keys, sample = shard

    if given_validation is None:
        rng = np.random.default_rng(seed)
        folds = plan_folds(config, shards, sample, keys, loss, examples.grouped, rng)
        checked = folds[0].validation or sample[:0]
    else:
        slots, answers, weights = given_validation
        folds = [Fold(sample, Sample(len(inputs) + np.arange(len(slots)), weights))]
        more = scaler.apply(engine, encoder.unscaled(engine, slots), int8=quantised)
        inputs = np.concatenate([inputs, more])
        loss = replace(loss, targets=np.concatenate([loss.targets, answers]))  # type: ignore[arg-type]
        checked = sample[:0]
    if config.precision != "int8":
        return Dataset(inputs, loss, folds)
    if quantised or not shards.allreduce(len(checked)):  # Checking inputs takes more rows.
        checked += folds[0].train[:4000]
    check = int8.QuantisationCheck.of(workers, checked, loss.targets, encoder.n_inputs, exact)
    return Dataset(inputs, loss, folds, check)
