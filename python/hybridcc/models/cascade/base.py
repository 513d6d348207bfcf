"""The fit that the cascade classifier and regressor share."""

import copy
import logging
import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from hybridcc.arrays import Array, Doubles, Floats
from hybridcc.models.cascade.block import BlockRule
from hybridcc.models.cascade.checkpoint import Checkpoint
from hybridcc.models.cascade.classic import ClassicRule
from hybridcc.models.cascade.fitted import ROUND, FittedCascade
from hybridcc.models.cascade.growth import Growth, Round, Rule
from hybridcc.models.cascade.network import Network
from hybridcc.models.cascade.schedule import usual_units
from hybridcc.models.objectives import Classification, Objective
from hybridcc.models.preparation.damping import damp_main_axes
from hybridcc.models.preparation.mixing import are_mixed, mix
from hybridcc.models.preparation.precision import (
    RESTARTING,
    Witnesses,
    as_compact,
    is_wide,
    may_use_bytes,
)
from hybridcc.models.preparation.sampling import (
    Fold,
    Hashes,
    Sample,
    canonical_rows,
    digest,
    plan_folds,
)
from hybridcc.models.preparation.scaling import Scaler
from hybridcc.parallel import Communicator, Workers
from hybridcc.parallel.launcher import launched_ranks

log = logging.getLogger(__name__)

_WORTH_BYTES = 48  # Units a block. Fewer spend more on gathering rows than on products.


class Cascade(FittedCascade):
    def _workers(self) -> Workers:
        if self.growth == "classic" and self.exchange == "round":
            raise ValueError("classic growth exchanges sums every epoch; leave exchange at 'auto'")
        if self.data == "sharded" and self.comm is None and launched_ranks() > 1:
            raise ValueError(
                "data='sharded' needs comm=, or each rank would learn only its own rows"
            )
        if self.device != "cpu" and (self.growth == "classic" or self.exchange == "step"):
            raise ValueError("a GPU needs growth='block', and cannot exchange numbers every step")
        workers = Workers(
            self.comm, self.n_threads, self.max_time, self.data == "sharded", self.device
        )
        if workers.shards.size > 1 and not all(workers.card_names):
            raise ValueError("with sharded data, either every rank has a GPU or none has")
        # A slow link takes longer over a row than a core does.
        if self.exchange == "round" and not workers.card_names:
            workers.replicas = Communicator()
        return workers

    def _fit(
        self, workers: Workers, X: Any, y: Any, sample_weight: Any, linear: Doubles | None = None
    ) -> None:
        if not self._grow(workers, X, y, sample_weight, linear, bytes_failed=False):
            log.info(RESTARTING)
            self._grow(workers, X, y, sample_weight, linear, bytes_failed=True)

    def _grow(
        self,
        workers: Workers,
        X: Any,
        y: Any,
        sample_weight: Any,
        linear: Doubles | None,
        bytes_failed: bool,
    ) -> bool:
        """Returns False if it gave up, because bytes proved too coarse."""
        warm = bool(self.warm_start) and hasattr(self, "network_") and linear is None
        X, targets, weights, hashes = self._examples(workers, X, y, sample_weight, warm)
        start = self.network_.output.weights if warm else linear
        job, seed = self._agree(
            workers, digest(hashes, weights), starting_models=start is not None and digest(start)
        )
        if warm and self.max_units <= self.n_units_:
            log.warning(
                "the model already has max_units=%d units, and is unchanged", self.max_units
            )
            return True

        if workers.card_names:
            log.info("blocks are trained by %s", workers.devices)
        path = workers.comm.from_first(self.checkpoint)
        checkpoint = None if path is None else Checkpoint(path, workers, job)
        saved = checkpoint.read() if checkpoint and not bytes_failed else None
        # A given model may already rely on detail that bytes do not have.
        choices: dict[str, Any] = {
            "seed": seed,
            "ranks": workers.comm.size,
            "try_bytes": start is None and not bytes_failed,
        }
        choices = saved.choices if saved else choices
        scaler = saved.model.scaler_ if saved else self.scaler_ if warm else None
        growth, witnesses = self._prepare(
            workers, X, targets, hashes, weights, scaler, warm, linear is None, **choices
        )
        del hashes, weights, targets
        earlier = copy.copy(self) if warm else None
        if saved:
            state = saved.state
            workers.count_earlier(state.history[-1]["seconds"])
            room = state.latest[-1].network.units < self.max_units
            if state.stop_reason == "max_time" and room and not workers.out_of_time():
                state.stop_reason = "unfinished"
            self._adopt(state, earlier)
        else:
            patience = 25 if self.growth == "classic" else min(2, len(growth.folds))
            first = self.network_ if warm else self._linear_start(linear, growth.objective)
            state = growth.begin(first, warm, self.patience or patience, self.patience is None)

        for _ in growth.rounds(state, self.max_units):
            if witnesses and growth.is_too_coarse(state, witnesses):
                self.stop_reason_ = "max_time"
                return workers.out_of_time()  # Then the earlier rounds must do.
            self._adopt(state, earlier)
            if checkpoint:
                checkpoint.write(self, state, choices)
            if workers.comm.rank == 0:
                self._report(state.history[-1])
        return True

    def _prepare(
        self,
        workers: Workers,
        X: Array,
        targets: Array,
        hashes: Hashes,
        weights: Doubles,
        scaler: Scaler | None,
        warm: bool,
        may_turn: bool,
        seed: int,
        ranks: int,
        try_bytes: bool,
    ) -> tuple[Growth, Witnesses | None]:
        """Scale the rows, deal them to the shards, and choose those that are held out."""
        shards = workers.shards
        rows = canonical_rows(hashes, weights, shards)
        objective = self._objective(workers, targets, rows.sample, warm)
        if scaler is None:
            scaler = Scaler.for_inputs(workers, X, rows.sample)
            if self.growth == "block" and may_turn:
                scaler = damp_main_axes(workers, scaler, X, rows.sample)
        elif warm and len(deaf := np.unique(shards.concatenate(scaler.ignored_but_varying(X)))):
            message = f"columns {deaf.tolist()} were constant in the first fit, and stay ignored"
            warnings.warn(message, stacklevel=5)
        self.scaler_ = scaler

        blocks = (
            self.growth == "block"
            and self.max_units > 0
            and (self.block_size or _WORTH_BYTES) >= _WORTH_BYTES
        )
        n_rows, fan_in = shards.total(len(rows.sample)), X.shape[1] + self.max_units
        compact = (
            try_bytes
            and blocks
            and isinstance(objective, Classification)
            and may_use_bytes(self.precision, workers, n_rows, fan_in)
        )
        wide = compact and is_wide(scaler)

        # A candidate that sees only one shard needs it to be truly like the others.
        apart = self.exchange == "round" or workers.card
        scaled: Callable[[Array], Floats]
        if shards.size > 1 and (
            apart or not are_mixed(workers, scaler, X, objective, hashes, rows)
        ):
            inputs, objective, rows = mix(workers, scaler, X, objective, hashes, rows)
            scaled = inputs.__getitem__
            inputs = as_compact(workers.engine, inputs) if wide else inputs
        else:
            inputs = scaler.apply_together(workers, X, wide)
            scaled = partial(scaler.chosen, workers.engine, X)
        folds = [Fold(rows.sample, None)]
        if self.early_stopping:
            folds = plan_folds(rows, objective, shards, np.random.default_rng(seed))
        rule = self._rule(
            objective, shards.total(len(rows.sample)), ranks, bool(workers.card_names)
        )
        growth = Growth(workers, rule, objective, inputs, folds, seed, compact)
        if not compact:
            return growth, None
        sample = growth.judges[0]
        if wide and growth.validated:  # The check of the inputs needs more rows than are held out.
            sample += folds[0].train[:4000]
        return growth, Witnesses.of(workers, sample, objective.targets, X.shape[1], scaled)

    def _linear_start(self, linear: Doubles | None, objective: Objective) -> Network | None:
        """A model of the raw columns, with its intercepts first, as one of the scaled columns."""
        if linear is None:
            return None
        blank = Network.blank(self.n_features_in_, objective.n_outputs)
        if linear.shape != blank.output.weights.shape or not np.isfinite(linear).all():
            raise ValueError("linear_start must be finite, of shape (1 + n_features, n_classes)")
        intercepts = linear[0] + (self.scaler_.centre[:, None] * linear[1:]).sum(axis=0)
        weights = np.vstack([intercepts, linear[1:] * self.scaler_.scale[:, None]])
        return blank.with_output(weights.astype(np.float32))

    def _rule(self, objective: Objective, n_rows: int, ranks: int, on_card: bool) -> Rule:
        scale = self.learning_rate_scale
        if self.growth == "block":
            pool = self.pool_size or ranks
            units = self.block_size or usual_units(objective, n_rows, self.n_features_in_, on_card)
            return BlockRule(objective, n_rows, units, self.steps, scale, self.exchange, pool)
        pool, epochs = self.pool_size or 8, self.steps or 200
        return ClassicRule(objective, self.activation, pool, self.siblings, epochs, scale)

    def _report(self, entry: Round) -> None:
        log.info(line := ROUND.format_map(entry))
        if self.verbose:
            print(line, file=sys.stderr)

    def _objective(self, workers: Workers, targets: Array, sample: Sample, warm: bool) -> Objective:
        raise NotImplementedError
