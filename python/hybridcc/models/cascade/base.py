"""Parameters, fitting and storage that the cascade classifier and regressor share."""

import logging
import sys
import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import assert_all_finite
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from hybridcc.arrays import Array, Doubles, Floats, chunks
from hybridcc.io.archive import Contents
from hybridcc.models.base import Estimator
from hybridcc.models.cascade import storage
from hybridcc.models.cascade.block import BlockRule
from hybridcc.models.cascade.classic import ClassicRule
from hybridcc.models.cascade.growth import Growth, Result, Round, Rule
from hybridcc.models.cascade.network import Network
from hybridcc.models.objectives import Classification, Objective
from hybridcc.models.sampling import Fold, Sample, canonical_rows, digest, hash_rows, plan_folds
from hybridcc.models.scaling import Scaler
from hybridcc.parallel import Workers, communicator

log = logging.getLogger(__name__)

_POSITIVE = Interval(Integral, 1, None, closed="left")

PARAMETERS_DOC = """
    Parameters
    ----------
    growth : {"block", "classic"}, default="block"
        Add a block of GELU units each round, or one unit by Fahlman and Lebiere's algorithm.
    max_units : int, default=2048
        A budget. Growth stops before it when held-out rows show no more gain.
    max_time : float or None, default=None
        Seconds after which growth stops, and the best round so far is kept.
    early_stopping : bool, default=True
        Judge rounds on held-out rows. If False they are judged, and probabilities are
        calibrated, on the training rows.
    patience : int or None, default=None
        Rounds without a clear gain before growth stops. None chooses by rule and table size.
    block_size : int, default=128
        Units a round in block growth. Ranks share them in groups of 16.
    steps : int or None, default=None
        Mini-batch steps a round in block growth; the most epochs of a phase in classic growth.
        None chooses by table size.
    learning_rate_scale : float, default=1.0
        Multiplies all learning rates.
    activation : {"sigmoid", "gaussian"}, default="sigmoid"
        The hidden units of classic growth.
    pool_size : int, default=8
        Candidates a round in classic growth.
    siblings : bool, default=False
        Let half of the classic pool compete for a place beside the deepest units, not after them.
    n_threads : int or None, default=None
        Threads for each rank. None means OMP_NUM_THREADS, or else this rank's share of the cores.
    comm : mpi4py communicator or None, default=None
        The ranks that share one fit. All must call ``fit``, and all get the same model.
    data : {"replicated"}, default="replicated"
        Every rank passes the whole table.
    device : {"cpu"}, default="cpu"
    warm_start : bool, default=False
        Make the next ``fit`` keep the units that exist, and grow on from them.
    verbose : bool, default=False
        Print a line a round to standard error.
    random_state : int, RandomState or None, default=None

    Attributes
    ----------
    n_units_ : int
        Hidden units in the model.
    history_ : list of dict
        For each round: round, units, steps, loss, score, seconds and kept.
    stop_reason_ : {"stalled", "solved", "max_units", "max_time"}
    network_, scaler_ :
        The weights, and the scaling of the inputs.
"""


class Cascade(Estimator):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "growth": [StrOptions({"block", "classic"})],
        "max_units": [Interval(Integral, 0, None, closed="left")],
        "max_time": [Interval(Real, 0, None, closed="neither"), None],
        "early_stopping": ["boolean"],
        "patience": [_POSITIVE, None],
        "block_size": [_POSITIVE],
        "steps": [_POSITIVE, None],
        "learning_rate_scale": [Interval(Real, 0, 100, closed="right")],
        "activation": [StrOptions({"sigmoid", "gaussian"})],
        "pool_size": [_POSITIVE],
        "siblings": ["boolean"],
        "n_threads": [Interval(Integral, 1, 4096, closed="both"), None],
        "comm": "no_validation",
        "data": [StrOptions({"replicated"})],
        "device": [StrOptions({"cpu"})],
        "warm_start": ["boolean"],
        "verbose": ["verbose"],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        growth: str = "block",
        *,
        max_units: int = 2048,
        max_time: float | None = None,
        early_stopping: bool = True,
        patience: int | None = None,
        block_size: int = 128,
        steps: int | None = None,
        learning_rate_scale: float = 1.0,
        activation: str = "sigmoid",
        pool_size: int = 8,
        siblings: bool = False,
        n_threads: int | None = None,
        comm: Any = None,
        data: str = "replicated",
        device: str = "cpu",
        warm_start: bool = False,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.growth = growth
        self.max_units = max_units
        self.max_time = max_time
        self.early_stopping = early_stopping
        self.patience = patience
        self.block_size = block_size
        self.steps = steps
        self.learning_rate_scale = learning_rate_scale
        self.activation = activation
        self.pool_size = pool_size
        self.siblings = siblings
        self.n_threads = n_threads
        self.comm = comm
        self.data = data
        self.device = device
        self.warm_start = warm_start
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Grow a network on `X`, of shape (n_samples, n_features).

        A weight of two is the same as a repeated row. If this fails or is interrupted, the
        estimator stays as it was.
        """
        return self._fit_or_roll_back(X, y, sample_weight, None)

    def _fit_or_roll_back(self, X: Any, y: Any, sample_weight: Any, linear: Doubles | None) -> Self:
        before = dict(vars(self))
        try:
            self._fit(X, y, sample_weight, linear)
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any, linear: Doubles | None) -> None:
        warm = bool(self.warm_start) and hasattr(self, "network_") and linear is None
        with communicator(self.comm).together():
            self._validate_params()
        workers = Workers(self.comm, self.n_threads, self.max_time)
        with workers.comm.together():
            X, targets = self._validate(X, y, warm)
            weights = _check_weights(sample_weight, X)
            # The ranks' tables are about to be compared, so each rank need only check a part.
            part = X[workers.comm.split(len(X))[workers.comm.rank]]
            assert_all_finite(part, estimator_name=type(self).__name__, input_name="X")
            hashes = hash_rows(workers.engine, X, targets)
        seed = self._agree(
            workers.comm,
            rows=digest(hashes, weights),
            classes=np.asarray(getattr(self, "classes_", [])).tolist(),
            starting_models=digest(self.network_.output.weights)
            if warm
            else linear is not None and digest(linear),
        )
        if warm and self.max_units <= self.n_units_:
            log.warning(
                "the model already has max_units=%d units, and is unchanged", self.max_units
            )
            return

        sample, groups = canonical_rows(hashes, weights)
        objective = self._objective(workers, targets, sample, warm)
        if not warm:
            self.__dict__.pop("table_schema_", None)
            self.scaler_ = Scaler.fit(workers, X, sample).without_sentinels(X, sample)
            if self.growth == "block" and linear is None:
                self.scaler_ = self.scaler_.damp_main_axes(workers, X, sample)
        elif len(deaf := self.scaler_.ignored_but_varying(X)):
            message = f"columns {deaf.tolist()} were constant in the first fit, and stay ignored"
            warnings.warn(message, stacklevel=3)
        folds = [Fold(sample, sample[:0])]
        if self.early_stopping:
            classes = objective.targets if isinstance(objective, Classification) else None
            folds = plan_folds(sample, groups, classes, np.random.default_rng(seed))

        inputs = self.scaler_.apply_together(workers, X)
        growth = Growth(workers, self._rule(objective, len(sample)), objective, inputs, folds, seed)
        result = growth.run(
            self.network_ if warm else self._linear_start(linear, objective),
            warm,
            self.max_units,
            self.patience or (25 if self.growth == "classic" else min(2, len(folds))),
            self._report if workers.comm.rank == 0 else lambda entry: None,
        )
        self._adopt(result, warm)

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

    def _rule(self, objective: Objective, n_rows: int) -> Rule:
        scale = self.learning_rate_scale
        if self.growth == "block":
            return BlockRule(objective, n_rows, self.block_size, self.steps, scale)
        epochs = self.steps or 200
        return ClassicRule(objective, self.activation, self.pool_size, self.siblings, epochs, scale)

    def _report(self, entry: Round) -> None:
        line = "round {round}: {units} units, loss {loss:.4f}, score {score:.4f}, {seconds:.2f} s"
        log.info(line.format_map(entry))
        if self.verbose:
            print(line.format_map(entry), file=sys.stderr)

    def _adopt(self, result: Result, warm: bool) -> None:
        earlier: list[Round] = [entry for entry in self.history_ if entry["kept"]] if warm else []
        self.history_: list[Round] = earlier + result.history
        self.network_: Network = result.network
        self.n_units_: int = result.network.units
        self.stop_reason_ = result.stop_reason

    def _outputs(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        table = validate_data(self, X, reset=False)
        engine = Workers(None, self.n_threads).engine
        outputs = np.empty((len(table), self.network_.output.units), np.float32)
        for rows, chunk in chunks(table):
            outputs[rows] = self.network_.run(engine, self.scaler_.apply(engine, chunk))
        return outputs

    def _validate(self, X: Any, y: Any, warm: bool) -> tuple[Array, Array]:
        """The table, and the targets as numbers."""
        raise NotImplementedError

    def _objective(self, workers: Workers, targets: Array, sample: Sample, warm: bool) -> Objective:
        raise NotImplementedError

    def _export(self) -> Contents:
        facts = {
            "activations": [layer.activation for layer in self.network_.hidden],
            "history": self.history_,
            "stop_reason": self.stop_reason_,
        }
        arrays = storage.scaler_arrays("inputs", self.scaler_)
        return Contents(facts, arrays | storage.network_arrays(self.network_))

    def _restore(self, contents: Contents) -> None:
        facts, arrays = contents
        self.scaler_ = storage.read_scaler(arrays, "inputs", self.n_features_in_)
        self.network_ = storage.read_network(arrays, facts["activations"], self.n_features_in_)
        self.n_units_ = self.network_.units
        self.history_ = list(facts["history"])
        self.stop_reason_ = facts["stop_reason"]


def _check_weights(sample_weight: Any, X: Array) -> Doubles:
    weights = _check_sample_weight(sample_weight, X, dtype=np.float64)
    if (weights < 0).any():
        raise ValueError("sample_weight must not be negative")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row; at least one must be non-zero")
    return weights
