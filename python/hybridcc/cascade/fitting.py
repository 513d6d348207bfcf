"""One fit: from examples to a config, an encoder, a dataset and a grown model."""

import copy
import logging
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Doubles, Rows
from hybridcc.cascade import calibration, int8, metrics, trends
from hybridcc.cascade.checkpoint import Checkpoint, Saved
from hybridcc.cascade.config import Config, Machine, Parameters, Sizes
from hybridcc.cascade.contributions import TrainingRows, rows_to_average
from hybridcc.cascade.dataset import Dealt, deal, prepare
from hybridcc.cascade.defaults import resolve
from hybridcc.cascade.growth import Round
from hybridcc.cascade.losses import Score, softmax
from hybridcc.cascade.model import CascadeModel
from hybridcc.cascade.network import Network
from hybridcc.cascade.opening import open_pool
from hybridcc.cascade.pool import Pool
from hybridcc.cascade.screening import slots_to_bin
from hybridcc.cascade.validation import Validation
from hybridcc.encoding.encoder import InputEncoder
from hybridcc.encoding.examples import Examples, HeldOut
from hybridcc.encoding.rows import gather_weighted
from hybridcc.encoding.scaling import Scaler
from hybridcc.encoding.whitening import whiten_main_axes
from hybridcc.parallel import Workers

log = logging.getLogger(__name__)

_IDLE = "%d of the %d ranks will idle, since %s; run fewer ranks, with more threads each"


def machine_of(workers: Workers) -> Machine:
    sharded, gpus = workers.shards.size > 1, bool(workers.gpu_names)
    near = tuple(rank for rank in workers.with_cores if workers.hosts[rank] == workers.hosts[0])
    fast = _core.has_fast_int8(workers.simd)
    hosts = len(set(workers.hosts))
    return Machine(workers.comm.size, sharded, gpus, fast, tuple(workers.with_cores), near, hosts)


@dataclass(frozen=True, kw_only=True)
class Fit:
    workers: Workers
    parameters: Parameters
    loss: tuple[str, float]  # A regression's, and its quantile.
    saved_parameters: dict[str, Any]
    examples: Examples
    validation: HeldOut | None
    earlier: CascadeModel | None  # What a warm start grows on from.
    linear_start: Doubles | None  # Intercepts, and then coefficients of the raw columns.
    seed: int
    checkpoint: Checkpoint | None
    report: Callable[[Round], None]

    def run(self) -> tuple[Config, CascadeModel]:
        """A collective call."""
        everyone, comm, examples = self.workers, self.workers.comm, self.examples
        saved = self.checkpoint.read(everyone) if self.checkpoint else None
        config = resolve(self.parameters, self._sizes(), machine_of(everyone), *self.loss)
        if saved:
            config = replace(config, **saved.choices)
            everyone.count_earlier(saved.state.history[-1]["seconds"])
        else:
            config = replace(config, binned=slots_to_bin(everyone, config, examples))
        if (idle := comm.size - len(config.trainers)) and comm.rank == 0:
            scarce = config.sharing != "rows" and len(config.trainers) == len(everyone.with_cores)
            why = (
                "there are no more cores"
                if scarce
                else "a table of this size cannot keep more busy"
            )
            log.warning(_IDLE, idle, comm.size, why)
        encoder, unscaled = self._encode(config)
        if saved:  # BLAS may round the whitening differently on this node.
            encoder = replace(encoder, scaler=saved.model.encoder.scaler)
        count = rows_to_average(encoder.n_inputs, examples.targets.n_outputs)
        typical = TrainingRows(
            *gather_weighted(everyone.shards, examples.table, examples.sample, count)
        )
        dealt = deal(everyone, config, encoder.scaler, unscaled, examples, self.validation)
        trainers, result = everyone.among(config.trainers), None

        def attempt(precision: str) -> tuple[Config, CascadeModel]:
            own, resumed = replace(config, precision=precision), precision == config.precision
            fit = replace(
                self, workers=trainers or everyone, seed=saved.seed if saved else self.seed
            )
            return own, fit._grow(own, encoder, dealt, typical, saved if resumed else None)

        with comm.together() if idle else nullcontext():
            result = int8.or_else_float(attempt, config.precision) if trainers else None
        config, model = cast(
            tuple[Config, CascadeModel], comm.broadcast(result) if idle else result
        )
        if not (model.forest or model.network.output.weights[1:].any()) and comm.rank == 0:
            log.warning("no network did better than a constant on the validation rows")
        return config, model

    def _sizes(self) -> Sizes:
        examples, shards, rarest = self.examples, self.workers.shards, None
        sample, slots = examples.sample, examples.schema.slots
        if examples.n_classes:
            labels = examples.answers[sample.rows]
            masses = shards.allreduce(np.bincount(labels, sample.weights, examples.n_classes))
            rarest = float(masses[masses > 0].min() / masses.sum())
        return Sizes(
            rows=shards.allreduce(len(sample)),
            columns=len(slots),
            quantities=slots.count(0),
            outputs=examples.targets.n_outputs,
            rarest_share=rarest,
            given_validation=self.validation is not None,
            given_start=self.earlier is not None or self.linear_start is not None,
            given_trees=bool(self.earlier and self.earlier.forest),
        )

    def _encode(self, config: Config) -> tuple[InputEncoder, Rows]:
        workers, examples = self.workers, self.examples
        if self.earlier:
            encoder, unscaled = self.earlier.encoder.refit(workers, examples)
            ignored = (encoder.scaler.gain == 0) & (encoder.scaler.low < encoder.scaler.high)
            places = encoder.columns_of_inputs()[0][ignored]
            if names := sorted({encoder.schema.columns[place].name for place in places}):
                message = f"columns {names} were constant in the first fit, and stay ignored"
                warnings.warn(message, stacklevel=6)
            return encoder, unscaled
        if self.linear_start is not None:
            return InputEncoder.plain(workers, examples, "fit_from"), examples.table
        binned = np.isin(np.arange(len(examples.schema.slots)), config.binned or ())
        encoder, unscaled = InputEncoder.fit(workers, examples, config.bins * binned)
        if config.whiten:
            scaler = whiten_main_axes(workers, encoder.scaler, unscaled, examples.sample)
            encoder = replace(encoder, scaler=scaler)
        return encoder, unscaled

    def _grow(
        self,
        config: Config,
        encoder: InputEncoder,
        dealt: Dealt,
        typical: TrainingRows,
        saved: Saved | None,
    ) -> CascadeModel:
        workers, seed = self.workers, self.seed
        dataset = prepare(workers, config, encoder, dealt, seed)
        pool = open_pool(
            Validation(workers, config, dataset, seed),
            dataset,
            encoder,
            self._start(encoder.scaler),
            self.earlier,
            saved,
        )
        for of_neurons in pool.grow():
            # Floats take three times as long, so later on they would not catch up within max_time.
            if of_neurons and dataset.check and not workers.out_of_time(share=1 / 4):
                dataset.check.of_round(
                    pool.validation.caches[0], pool.neurons.latest.trained[0].network
                )
            if self.checkpoint:
                self.checkpoint.write(workers, self._model(encoder, pool, typical), pool, seed)
            if workers.comm.rank == 0:
                self.report(pool.neurons.history[-1])
        return self._model(encoder, pool, typical)

    def _start(self, scaler: Scaler) -> Network | None:
        if (linear := self.linear_start) is None:
            return self.earlier.network if self.earlier else None
        blank = Network.blank(len(scaler.gain), self.examples.n_classes)
        if linear.shape != blank.output.weights.shape or not np.isfinite(linear).all():
            raise ValueError("linear_start must be finite, of shape (1 + n_features, n_classes)")
        intercepts = linear[0] + (scaler.centre[:, None] * linear[1:]).sum(axis=0)
        weights = np.vstack([intercepts, linear[1:] * scaler.scale[:, None]])
        return blank.with_output(weights.astype(np.float32))

    def _model(self, encoder: InputEncoder, pool: Pool, typical: TrainingRows) -> CascadeModel:
        best, history = pool.best, pool.neurons.history
        factor = best.score.inverse_temperature
        if earlier := self.earlier:
            # The old units may have trained on the rows held out now, which would flatter them.
            factor = min(factor, max(earlier.inverse_temperature, 1))
            history = [entry for entry in earlier.history if entry["kept"]] + history
            if pool.trees:
                history = [entry | {"round": round} for round, entry in enumerate(history)]
        model = CascadeModel(
            encoder,
            self.examples.targets,
            best.neurons.network,
            factor,
            copy.deepcopy(history),
            self._metrics(best.score),
            pool.stop_reason,
            self.saved_parameters,
            trends.Trends.none(self.examples.targets.n_outputs),
            best.forest(pool.trees.boosting.bins, pool.validation.caches[0].base_outputs)
            if pool.trees
            else None,
            typical,
        )
        if self.examples.n_classes:
            return model
        predict = partial(model.linked, self.workers.local_engine)
        return replace(model, trends=trends.Trends.of(predict, encoder, typical.slots))

    def _metrics(self, score: Score) -> dict[str, Any]:
        (outputs, targets), weights = score.biased_rows(), score.weights
        if scaler := self.examples.targets.scaler:
            truth = targets * scaler.scale + scaler.centre
            found = metrics.regression(
                truth, numbers := self.examples.targets.numbers(outputs), weights
            )
            if self.loss[0] == "quantile":
                found |= metrics.quantile(truth, numbers, weights, self.loss[1])
            level = self.loss[1] if self.loss[0] in ("quantile", "absolute_error") else None
            found["calibration"] = calibration.of_numbers(truth, numbers, weights, level)
        else:
            probabilities = softmax(outputs, score.inverse_temperature)
            found = metrics.classification(targets, probabilities, weights)
            found["calibration"] = calibration.of_classes(targets, probabilities, weights)
        return self.workers.comm.broadcast(found)
