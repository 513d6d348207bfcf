"""The network of one class, and the rows that it learns from."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hybridcc import _core
from hybridcc.arrays import Array, Doubles, Floats, Indices
from hybridcc.cascade.config import Machine, Parameters, Sizes
from hybridcc.cascade.dataset import Dataset
from hybridcc.cascade.defaults import resolve
from hybridcc.cascade.folds import plan_folds
from hybridcc.cascade.growth import grow as grow_cascade
from hybridcc.cascade.layers import DenseLayer, Stack
from hybridcc.cascade.losses import Classification
from hybridcc.cascade.network import Network
from hybridcc.cascade.regularisation import PresetSearch
from hybridcc.cascade.validation import Validation
from hybridcc.encoding.rows import KEYS, Sample
from hybridcc.io.archive import Contents, checked
from hybridcc.parallel import Workers

_LEAST_OWN_SHARE = 0.1  # Of a lesson's weight. A rare class would otherwise be drowned out.


@dataclass(frozen=True)
class Member:
    network: Stack | Network  # Its two outputs are for "another class" and "mine".
    mean: Floats  # Of its class's scaled rows.
    errors: Doubles  # After each epoch, or each round of a cascade.
    generation: int = 0  # How many calls of `add_class` it took to get it.

    def logits(self, engine: _core.Engine, inputs: Floats) -> Floats:
        no, yes = self.network.run(engine, inputs).T
        return yes - no

    def to_contents(self) -> Contents:
        own = {"cascade": isinstance(self.network, Network), "generation": self.generation}
        arrays: dict[str, Array] = {"mean": self.mean, "errors": self.errors}
        return Contents.joined(self.network.to_contents(), Contents(own, arrays))

    @classmethod
    def from_contents(cls, contents: Contents, inputs: int) -> "Member":
        metadata, arrays = contents
        network: Stack | Network
        if metadata["cascade"]:
            network = Network.from_contents(contents, inputs, 2)
        else:
            network = Stack.read(arrays, metadata["activations"], inputs, 2)
        mean = checked(arrays, "mean", np.float32, inputs)
        errors = checked(arrays, "errors", np.float64, None)
        return cls(network, mean, errors, int(metadata["generation"]))


class Task(NamedTuple):
    """What one class's network trains on."""

    rows: Indices
    labels: NDArray[np.int32]  # 1 for the class's own rows.
    weights: Doubles
    mean: Floats


def rival_count(own: int, others: int) -> int:
    """Taking all other rows would make a fit quadratic in the number of classes."""
    return min(others, max(1000, 6 * own))


def lesson(engine: _core.Engine, inputs: Floats, own: Sample, others: Sample) -> Task:
    """If there are too many `others`, half of those taken are the most like the class."""
    total = (inputs[own.rows] * own.weights[:, None]).sum(axis=0)
    mean = (total / (own.weights.sum() or 1)).astype(np.float32)
    wanted = rival_count(len(own), len(others))
    if wanted < len(others):
        likeness = np.empty((len(others), 1), np.float32)
        towards = DenseLayer.plain(np.r_[np.float32(0), mean][:, None])
        _core.forward(engine, [inputs], others.rows, [towards.native], likeness)
        close = np.zeros(len(others), bool)
        close[np.argsort(-likeness[:, 0], kind="stable")[: wanted // 2]] = True
        near, far = others[close], others[~close]
        far = far[np.linspace(0, len(far) - 1, wanted - len(near)).astype(int)]
        others = near + far
    boost = max(1, _LEAST_OWN_SHARE * others.weights.sum() / (own.weights.sum() or 1))
    labels = np.repeat(np.array([1, 0], np.int32), [len(own), len(others)])
    weights = np.r_[boost * own.weights, others.weights]
    return Task(np.r_[own.rows, others.rows], labels, weights, mean)


def grow(workers: Workers, inputs: Floats, task: Task, seed: int) -> Member:
    """A cascade for one class, by block growth."""
    count, loss = len(task.rows), Classification(task.labels, 2)
    sizes = Sizes(count, inputs.shape[1], inputs.shape[1], 2, rarest_share=0.5)
    config = resolve(
        Parameters(candidates="neurons", max_units=256, block_size=32, patience=1), sizes, Machine()
    )
    config = replace(config, folds=1, refit=config.search)
    keys, rng = np.arange(count).astype(KEYS), np.random.default_rng(seed)
    sample = Sample(np.arange(count), task.weights)
    folds = plan_folds(config, workers.shards, sample, keys, loss, False, rng)
    validation = Validation(workers, config, Dataset(inputs[task.rows], loss, folds), seed)
    *_, state = grow_cascade(
        validation.begin(validation.constant()), validation, PresetSearch(validation)
    )
    network, factor = state.best.network, np.float32(state.best.score.inverse_temperature)
    errors = np.array([entry["loss"] / 2 for entry in state.history if entry["kept"]])
    return Member(network.with_output(network.output.weights * factor), task.mean, errors)
