"""The network of one class, and the rows that it learns from."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hybridcc import _core
from hybridcc.arrays import Doubles, Floats, Indices
from hybridcc.io.archive import Contents, checked
from hybridcc.models.cascade import storage
from hybridcc.models.cascade.block import BlockRule
from hybridcc.models.cascade.growth import Growth
from hybridcc.models.cascade.network import Network
from hybridcc.models.layers import Layer, Stack
from hybridcc.models.objectives import Classification
from hybridcc.models.preparation.sampling import Rows, Sample, plan_folds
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
        net = self.network
        grown = isinstance(net, Network)
        facts = {"cascade": grown, "activations": net.activations, "generation": self.generation}
        arrays = storage.network_arrays(net) if isinstance(net, Network) else net.arrays()
        return Contents(facts, arrays | {"mean": self.mean, "errors": self.errors})

    @classmethod
    def from_contents(cls, contents: Contents, inputs: int) -> "Member":
        facts, arrays = contents
        network: Stack | Network
        if facts["cascade"]:
            checked(arrays, "output/weights", np.float32, None, 2)
            network = storage.read_network(arrays, facts["activations"], inputs)
        else:
            network = Stack.read(arrays, facts["activations"], inputs, 2)
        mean = checked(arrays, "mean", np.float32, inputs)
        errors = checked(arrays, "errors", np.float64, None)
        return cls(network, mean, errors, int(facts["generation"]))


class Lesson(NamedTuple):
    """What one class's network trains on."""

    rows: Indices
    labels: NDArray[np.int32]  # 1 for the class's own rows.
    weights: Doubles
    mean: Floats


def rival_count(own: int, others: int) -> int:
    """Taking all other rows would make a fit quadratic in the number of classes."""
    return min(others, max(1000, 6 * own))


def lesson(engine: _core.Engine, inputs: Floats, own: Sample, others: Sample) -> Lesson:
    """If there are too many `others`, half of those taken are the most like the class."""
    total = (inputs[own.rows] * own.weights[:, None]).sum(axis=0)
    mean = (total / (own.weights.sum() or 1)).astype(np.float32)
    wanted = rival_count(len(own), len(others))
    if wanted < len(others):
        likeness = np.empty((len(others), 1), np.float32)
        towards = Layer.plain(np.r_[np.float32(0), mean][:, None])
        _core.forward(engine, [inputs], others.rows, [towards.native], likeness)
        close = np.zeros(len(others), bool)
        close[np.argsort(-likeness[:, 0], kind="stable")[: wanted // 2]] = True
        near, far = others[close], others[~close]
        far = far[np.linspace(0, len(far) - 1, wanted - len(near)).astype(int)]
        others = near + far
    boost = max(1, _LEAST_OWN_SHARE * others.weights.sum() / (own.weights.sum() or 1))
    labels = np.repeat(np.array([1, 0], np.int32), [len(own), len(others)])
    weights = np.r_[boost * own.weights, others.weights]
    return Lesson(np.r_[own.rows, others.rows], labels, weights, mean)


def grow(workers: Workers, inputs: Floats, task: Lesson, seed: int) -> Member:
    """A cascade for one class, by block growth."""
    count, objective = len(task.rows), Classification(task.labels, 2)
    rows = Rows(Sample(np.arange(count), task.weights), np.arange(count), count, False)
    folds = plan_folds(rows, objective, workers.shards, np.random.default_rng(seed))[-2:]
    rule = BlockRule(objective, count, units_a_round=32)
    growth = Growth(workers, rule, objective, inputs[task.rows], folds, seed)
    *_, state = growth.rounds(growth.begin(None, warm=False, patience=1), max_units=256)
    assert state.best is not None
    network, sharpness = state.best.model.network, np.float32(state.best.score.sharpness)
    errors = np.array([entry["loss"] / 2 for entry in state.history if entry["kept"]])
    return Member(network.with_output(network.output.weights * sharpness), task.mean, errors)
