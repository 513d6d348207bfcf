"""The docstring that the cascade classifier and regressor share."""

PARAMETERS_DOC = """
    Parameters
    ----------
    growth : {"block", "classic"}, default="block"
        Add a block of GELU units each round, or one unit by Fahlman and Lebiere's algorithm.
    candidates : {"auto", "neurons", "trees"}, default="auto"
        What block growth may add. "auto" grows both, and blends them as the validation rows
        prefer. "neurons" gives a pure neural network.
    max_units : int, default=2048
        A budget, which also allows each fold half as many trees. Growth stops before it when
        held-out rows show no more gain.
    max_time : float or None, default=None
        Seconds after which growth stops, and the best round so far is kept. A short
        limit also means fewer folds and faster learning.
    early_stopping : bool, default=True
        Evaluate rounds on validation rows. If False they are evaluated, and probabilities are
        calibrated, on the training rows.
    validation_fraction : float or None, default=None
        The share of the rows that is held out. None cross-validates a small table, and holds out
        about a twentieth of a large one.
    patience : int or None, default=None
        Rounds without a clear gain before growth stops. None chooses by rule and table size.
    categorical_features : sequence of str, int or bool, default=None
        Columns of numbers, such as postcodes, that are categories: names, positions or a mask.
        Text and the category types of pandas, polars and Arrow always are.
    block_size : int or None, default=None
        Units a round in block growth. Ranks share them in groups of 16. None chooses 32 to
        256 by the table.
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
        How often ranks exchange numbers in block growth. "auto" is every step, among as many ranks
        as the table can keep busy. "step" uses all that it can. "round" suits a slow network.
    device : {"cpu", "cuda", "mixed"}, default="cpu"
        Where blocks are trained. With "cuda" every rank uses a GPU. With "mixed" each GPU goes to
        one rank, and the other ranks use their cores.
    precision : {"auto", "float"}, default="auto"
        "auto" lets a classifier on more than 8,000 rows train with int8 products. Weights and
        predictions are always floats.
    checkpoint : path or None, default=None
        A file that is written after every round, and from which the same job resumes.
    warm_start : bool, default=False
        Make the next ``fit`` keep the units that exist, and grow on from them.
    verbose : bool, default=False
        Print a line a round to standard error.
    random_state : int, RandomState or None, default=None
"""

ATTRIBUTES_DOC = """
    Attributes
    ----------
    n_units_ : int
        Hidden units in the model, which on a small table is the average of several networks.
    n_trees_ : int
        Trees in the model, likewise.
    config_ : Config
        All that the fit chose from the parameters and the table's sizes. It is not saved.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the mean size of the contributions on training rows. See `explain`.
    history_ : list of dict
        For each round: round, units, steps, loss, score, seconds and kept; and trees, if those
        were among the candidates.
    stop_reason_ : {"stalled", "solved", "max_units", "max_time"}
    traffic_ : dict
        This rank's collectives in the last fit, with their bytes and seconds. It is not saved.
    model_ : CascadeModel
        All that is saved. It is immutable, and needs no scikit-learn.
    network_, encoder_, scaler_ :
        The neurons' weights; how columns become inputs; the scaling of those.
"""
