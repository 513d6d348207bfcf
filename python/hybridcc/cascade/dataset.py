"""The scaled rows that a cascade trains on, dealt to the shards and split into folds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hybridcc.arrays import Floats, Indices, Rows, Values
from hybridcc.cascade import int8
from hybridcc.cascade.config import Config
from hybridcc.cascade.folds import Fold, plan_folds
from hybridcc.cascade.losses import Loss, loss_for
from hybridcc.cascade.mixing import Shard, are_mixed, mix
from hybridcc.encoding.encoder import InputEncoder
from hybridcc.encoding.examples import Examples, HeldOut
from hybridcc.encoding.rows import Sample
from hybridcc.encoding.scaling import Scaler
from hybridcc.parallel import Workers


@dataclass(frozen=True, eq=False)
class Dataset:
    inputs: Values
    loss: Loss  # With each row's targets.
    folds: list[Fold]
    # Some rows' inputs, exact and not whitened, as trees read them.
    unwhitened: Callable[[Indices], Floats] | None = None
    check: int8.QuantisationCheck | None = None


class Dealt(NamedTuple):
    """The rows that this rank trains on."""

    shard: Shard
    scaler: Scaler | None  # What is still to be done to them.
    validation: HeldOut | None
    grouped: bool


def deal(
    workers: Workers,
    config: Config,
    scaler: Scaler,
    unscaled: Rows,
    examples: Examples,
    validation: HeldOut | None,
) -> Dealt:
    """Give the config's trainers equal random shards, unless they have them. A collective call."""
    shards, takers = workers.shards, len(config.trainers)
    loss = loss_for(examples.answers, examples.n_classes, config.loss, config.quantile)
    shard = Shard(unscaled, loss, examples.keys, examples.sample)
    # A candidate that sees only one shard needs it to be truly like the others.
    must = config.sharing == "pool" or examples.grouped or takers < shards.size
    if shards.size == 1 or (not must and are_mixed(workers, scaler, shard)):
        return Dealt(shard, scaler, validation, examples.grouped)
    if validation is not None and takers < shards.size:
        theirs = shards.allgather(validation)[shards.rank :: takers]
        validation = HeldOut(*map(np.concatenate, zip(*theirs, strict=True)))
    by_column, whitening = scaler.parts()
    return Dealt(mix(workers, by_column, shard, takers), whitening, validation, examples.grouped)


def prepare(
    workers: Workers, config: Config, encoder: InputEncoder, dealt: Dealt, seed: int
) -> Dataset:
    """A collective call."""
    engine, scaler, shards = workers.engine, encoder.scaler, workers.shards
    (table, loss, keys, sample), unapplied, given_validation, grouped = dealt
    quantised = config.precision == "int8" and (config.micro_batches > 1 or int8.is_wide(scaler))
    if unapplied:
        inputs = unapplied.apply_together(workers, table, quantised)
    else:
        inputs = int8.quantise(engine, table) if quantised else table[:]

    def exact(rows: Indices) -> Floats:
        return unapplied.apply(engine, table[rows]) if unapplied else table[rows]

    def unwhitened(rows: Indices) -> Floats:
        own, values = rows < len(table), np.empty((len(rows), encoder.n_inputs), np.float32)
        values[own] = (
            (unapplied or Scaler.identity(encoder.n_inputs))
            .parts()[0]
            .apply(engine, table, rows[own])
        )
        if given_validation is not None:
            slots = given_validation.slots[rows[~own] - len(table)]
            values[~own] = scaler.parts()[0].apply(engine, encoder.unscaled(engine, slots))
        return values

    if given_validation is None:
        rng = np.random.default_rng(seed)
        folds = plan_folds(config, shards, sample, keys, loss, grouped, rng)
        checked = folds[0].validation or sample[:0]
    else:
        slots, answers, weights = given_validation
        folds = [Fold(sample, Sample(len(inputs) + np.arange(len(slots)), weights))]
        more = scaler.apply(engine, encoder.unscaled(engine, slots), int8=quantised)
        inputs = np.concatenate([inputs, more])
        loss = replace(loss, targets=np.concatenate([loss.targets, answers]))  # type: ignore[arg-type]
        checked = sample[:0]
    if config.precision != "int8":
        return Dataset(inputs, loss, folds, unwhitened)
    if quantised or not shards.allreduce(len(checked)):  # Checking inputs takes more rows.
        checked += folds[0].train[:4000]
    check = int8.QuantisationCheck.of(
        workers, checked, loss.targets, encoder.n_inputs, exact, config.int8_tolerance
    )
    return Dataset(inputs, loss, folds, unwhitened, check)
