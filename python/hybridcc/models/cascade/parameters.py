"""What a user can set on a cascade."""

from numbers import Integral, Real
from os import PathLike
from typing import Any, ClassVar

from sklearn.utils._param_validation import Interval, StrOptions

from hybridcc.models.base import COMMON_CONSTRAINTS, POSITIVE, Estimator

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
    block_size : int or None, default=None
        Units a round in block growth. Ranks share them in groups of 16. None means 128, or
        more for some large tables.
    steps : int or None, default=None
        Mini-batch steps a round in block growth; the most epochs of a phase in classic growth.
        None chooses by table size.
    learning_rate_scale : float, default=1.0
        Multiplies all learning rates.
    activation : {"sigmoid", "gaussian"}, default="sigmoid"
        The hidden units of classic growth.
    pool_size : int or None, default=None
        Candidates a round. None means 8 in classic growth, and with replicated data and
        ``exchange="round"`` one for each rank.
    siblings : bool, default=False
        Let half of the classic pool compete for a place beside the deepest units, not after them.
    n_threads : int or None, default=None
        Threads for each rank. None means OMP_NUM_THREADS, or else this rank's share of the cores.
    comm : mpi4py communicator or None, default=None
        The ranks that share one fit. All must call ``fit``, and all get the same model.
    data : {"replicated", "sharded"}, default="replicated"
        Whether every rank passes the whole table, or only its own rows.
    exchange : {"auto", "step", "round"}, default="auto"
        How often ranks exchange numbers in block growth. "auto" is every step for replicated data,
        and every few steps for sharded data. "round" suits a slow network.
    device : {"cpu", "cuda", "mixed"}, default="cpu"
        Where blocks are trained. With "cuda" every rank uses a GPU. With "mixed" each GPU goes to
        one rank, and the other ranks use their cores.
    precision : {"auto", "float"}, default="auto"
        "auto" lets a classifier on more than 8,000 rows train with products of bytes. Weights and
        predictions are always floats.
    checkpoint : path or None, default=None
        A file that is written after every round, and from which the same job resumes.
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
    traffic_ : dict
        This rank's collectives in the last fit, with their bytes and seconds. It is not saved.
    network_, scaler_ :
        The weights, and the scaling of the inputs.
"""


class CascadeParameters(Estimator):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "growth": [StrOptions({"block", "classic"})],
        "max_units": [Interval(Integral, 0, None, closed="left")],
        "max_time": [Interval(Real, 0, None, closed="neither"), None],
        "early_stopping": ["boolean"],
        "patience": [POSITIVE, None],
        "block_size": [POSITIVE, None],
        "steps": [POSITIVE, None],
        "learning_rate_scale": [Interval(Real, 0, 100, closed="right")],
        "activation": [StrOptions({"sigmoid", "gaussian"})],
        "pool_size": [POSITIVE, None],
        "siblings": ["boolean"],
        "data": [StrOptions({"replicated", "sharded"})],
        "exchange": [StrOptions({"auto", "step", "round"})],
        "device": [StrOptions({"cpu", "cuda", "mixed"})],
        "precision": [StrOptions({"auto", "float"})],
        "checkpoint": [str, PathLike, None],
        "warm_start": ["boolean"],
        "verbose": ["verbose"],
        **COMMON_CONSTRAINTS,
    }

    def __init__(
        self,
        growth: str = "block",
        *,
        max_units: int = 2048,
        max_time: float | None = None,
        early_stopping: bool = True,
        patience: int | None = None,
        block_size: int | None = None,
        steps: int | None = None,
        learning_rate_scale: float = 1.0,
        activation: str = "sigmoid",
        pool_size: int | None = None,
        siblings: bool = False,
        n_threads: int | None = None,
        comm: Any = None,
        data: str = "replicated",
        exchange: str = "auto",
        device: str = "cpu",
        precision: str = "auto",
        checkpoint: str | PathLike[str] | None = None,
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
        self.exchange = exchange
        self.device = device
        self.precision = precision
        self.checkpoint = checkpoint
        self.warm_start = warm_start
        self.verbose = verbose
        self.random_state = random_state
