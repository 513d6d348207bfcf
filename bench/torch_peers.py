"""Tuned PyTorch networks."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from typing import Any, Self

import numpy as np
import torch
from torch.nn import functional

from hybridcc.arrays import Array

MODES = ("eager", "bfloat16", "compiled", "compiled bfloat16")

torch._dynamo.config.recompile_limit = 100
torch.optim.AdamW([torch.zeros(1)])  # Its first use imports for a second.


def _outputs(x: Any, weights: Sequence[Any], biases: Sequence[Any], activation: Any) -> Any:
    for weight, bias in zip(weights[:-1], biases, strict=False):
        if weight.ndim == 4:
            x = functional.max_pool2d(functional.conv2d(x, weight, bias, padding=1), 2).relu()
        else:
            flat = x.permute(0, 2, 3, 1).flatten(1) if x.ndim == 4 else x
            x = activation(functional.linear(flat, weight, bias))
    return functional.linear(x, weights[-1], biases[-1])


@cache
def loss_function(mode: str, device: str) -> Callable[..., Any]:
    def loss(inputs: Any, labels: Any, rows: Any, smoothing: float, *network: Any) -> Any:
        with torch.autocast(device, torch.bfloat16, "bfloat16" in mode, cache_enabled=False):
            outputs = _outputs(inputs[rows], *network)
        return functional.cross_entropy(outputs.float(), labels[rows], label_smoothing=smoothing)

    return torch.compile(loss, dynamic=False) if "compiled" in mode else loss


class TorchMLP:
    """GELU, fused AdamW, 20 warm-up steps and linear decay, and batches indexed from one tensor.

    A compiled mode compiles in the first fit of each shape, which should not be timed.
    """

    activation: Any = staticmethod(functional.gelu)
    smoothing, device = 0.05, "cpu"

    def __init__(
        self,
        seed: int,
        layers: tuple[int, ...],
        epochs: float,
        rate: float,
        mode: str = "eager",
        batch: int = 256,
    ) -> None:
        self.layers, self.epochs, self.rate = layers, epochs, rate
        self.mode, self.batch = mode, batch
        torch.manual_seed(seed)

    def fit(self, X: Array, y: Array) -> Self:
        inputs, labels = self._tensor(X), torch.from_numpy(y).to(self.device)
        modules = [module.to(self.device) for module in self._modules(X, int(y.max()) + 1)]
        self.network = [m.weight for m in modules], [m.bias for m in modules], self.activation
        steps = round(self.epochs * math.ceil(len(X) / self.batch))
        passes = range(math.ceil(steps * self.batch / len(X)))
        order = torch.cat([torch.randperm(len(X), device=self.device) for _ in passes])
        self._descend(inputs, labels, order[: steps * self.batch].view(steps, -1))
        return self

    def _descend(self, inputs: Any, labels: Any, batches: Any) -> None:
        optimiser = torch.optim.AdamW(self.network[0] + self.network[1], self.rate, fused=True)
        loss = loss_function(self.mode, self.device)
        for step, rows in enumerate(batches):
            optimiser.param_groups[0]["lr"] = self._rate(step, len(batches))
            optimiser.zero_grad()
            loss(inputs, labels, rows, self.smoothing, *self.network).backward()
            optimiser.step()

    def _rate(self, step: int, steps: int) -> float:
        return self.rate * min((step + 1) / 20, 1 - step / steps)

    def _tensor(self, X: Array) -> Any:
        return torch.from_numpy(X).to(self.device)

    def _modules(self, X: Array, classes: int) -> list[Any]:
        return [torch.nn.Linear(*pair) for pair in pairwise([X.shape[1], *self.layers, classes])]

    def predict(self, X: Array) -> Array:
        """In runs of rows that stay in the cache, which is faster than all at once."""
        with torch.inference_mode():
            if len(X) <= 2048:
                return _outputs(self._tensor(X), *self.network).argmax(1).cpu().numpy()
            with torch.autocast(self.device, torch.bfloat16, "bfloat16" in self.mode):
                runs = self._tensor(X).split(2048)
                return (
                    torch.cat([_outputs(run, *self.network).argmax(1) for run in runs])
                    .cpu()
                    .numpy()
                )

    def score(self, X: Array, y: Array) -> float:
        return float(np.mean(self.predict(X) == y))


class TorchCNN(TorchMLP):
    """CNNClassifier's default network for 28 × 28 grey images, with channels last."""

    activation, smoothing = staticmethod(functional.relu), 0.1

    def _tensor(self, X: Array) -> Any:
        return super()._tensor(X).view(-1, 28, 28, 1).permute(0, 3, 1, 2)

    def _modules(self, X: Array, classes: int) -> list[Any]:
        stages = [torch.nn.Conv2d(*pair, 3) for pair in pairwise([1, 16, 32])]
        dense = [torch.nn.Linear(*pair) for pair in pairwise([7 * 7 * 32, *self.layers, classes])]
        return [stage.to(memory_format=torch.channels_last) for stage in stages] + dense
