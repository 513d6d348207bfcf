"""The CUDA back end beside the CPU and PyTorch, on one GPU, after warming up. Uploads are timed.

Usage: python -m bench.gpu [--seeds 5] [SECTION...]
"""

import math
import time
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import product
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from bench import datasets, layout, peers, sections
from bench.torch_peers import TorchMLP, loss_function
from hybridcc import CascadeClassifier
from hybridcc.cascade.trainers.cuda import CudaCache
from hybridcc.parallel import Workers

GOAL = 0.893
STEPS = 100, 120, 140, 160, 180, 200, 225, 250, 280, 320, 400, 500

_side_stream = cache(torch.cuda.Stream)  # Each new one would need memory of its own.


class GpuMLP(TorchMLP):
    device = "cuda"

    def __init__(self, seed: int, steps: int, **options: Any) -> None:
        super().__init__(seed, epochs=0, **options)
        self.steps = steps

    def fit(self, X: Any, y: Any) -> Any:
        self.epochs = self.steps / math.ceil(len(X) / self.batch)
        with torch.autograd.set_multithreading_enabled(False):  # Waking a thread slows each step.
            super().fit(X, y)
        torch.cuda.synchronize()
        return self

    def _tensor(self, X: Any) -> Any:
        return torch.from_numpy(X).pin_memory().to("cuda", non_blocking=True)

    def _modules(self, X: Any, classes: int) -> list[Any]:
        with torch.device("cuda"):
            return super()._modules(X, classes)


class GraphedMLP(GpuMLP):
    """One step is captured, and finds its rows and its rate on the GPU."""

    def _descend(self, inputs: Any, labels: Any, batches: Any) -> None:
        rates = torch.tensor(
            [self._rate(i, len(batches)) for i in range(len(batches))], device="cuda"
        )
        rate, step = rates[0].clone(), torch.zeros(1, dtype=torch.int64, device="cuda")
        weights = self.network[0] + self.network[1]
        optimiser = torch.optim.AdamW(weights, rate, fused=True, capturable=True)
        loss = loss_function(self.mode, "cuda")

        def take_step() -> None:
            rate.copy_(rates[step][0])
            optimiser.zero_grad()
            loss(inputs, labels, batches[step][0], self.smoothing, *self.network).backward()
            optimiser.step()
            step.add_(1)

        # The optimiser makes its state in the first steps, which must come before the capture.
        side, graph = _side_stream(), torch.cuda.CUDAGraph()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(3):
                take_step()
            graph.capture_begin()  # torch.cuda.graph would first empty the allocator's cache.
            take_step()
            graph.capture_end()
        torch.cuda.current_stream().wait_stream(side)
        for _ in range(len(batches) - 3):
            graph.replay()


def cascade(seed: int, device: str = "cuda", **parameters: Any) -> CascadeClassifier:
    return CascadeClassifier(device=device, random_state=seed, **parameters)


def accuracy(seeds: range) -> None:
    for name, load in (
        ("letter", datasets.letter),
        ("fashion", datasets.fashion),
        ("two million rows", partial(datasets.hard, 2_000_000)),
    ):
        split = load()
        for device in "cpu", "cuda":
            score, seconds = peers.median_run(partial(cascade, device=device), split, seeds)
            print(f"{name}, {device}: {score:.2%} in {seconds:.3f} s")


def quickest(settings: Sequence[Callable[..., Any]], split: datasets.Split, seeds: range) -> float:
    """The least median time in which any of the settings, with any of the STEPS, meets the goal."""
    best = math.inf
    for setting in settings:
        setting(0, steps=STEPS[0]).fit(split.X, split.y)
        for steps in STEPS:
            make = partial(setting, steps=steps)
            score, seconds = peers.timed(make(0), split)
            if seconds > 1.3 * best:
                break
            if score < GOAL - 0.002:
                continue
            score, seconds = np.median([peers.timed(make(seed), split) for seed in seeds], axis=0)
            if score >= GOAL:
                print(f"  {make.keywords}: {score:.2%} in {seconds:.3f} s")
                best = min(best, seconds)
                break
    return best


def race(seeds: range) -> None:
    """Each side's quickest setting whose median accuracy on Fashion-MNIST meets the goal."""
    raw = datasets.fashion()
    scaled = peers.standardised(raw)
    torch.set_float32_matmul_precision("high")

    def grid(make: Callable[..., Any], **choices: Sequence[Any]) -> list[Callable[..., Any]]:
        return [
            partial(make, **dict(zip(choices, values, strict=True)))
            for values in product(*choices.values())
        ]

    ours = [
        partial(cascade, block_size=units, max_units=units, early_stopping=held_out)
        for units, held_out in product((256, 512), (False, True))
    ]
    # Launches bound an eager step, so it is best with few, and without bfloat16's casts.
    eager = grid(GpuMLP, layers=[(1024,), (1024, 1024)], batch=(8192, 16384), rate=(0.006, 0.012))
    graphed = grid(
        GraphedMLP,
        layers=[(512,), (1024,), (512, 512)],
        batch=(2048, 4096),
        rate=(0.008, 0.012),
        mode=["bfloat16"],
    )
    times = {}
    for name, settings, split in (
        ("hybridcc", ours, raw),
        ("PyTorch, eager", eager, scaled),
        ("PyTorch, CUDA graph", graphed, scaled),
    ):
        times[name] = seconds = quickest(settings, split, seeds)
        print(f"{name} reaches {GOAL:.1%} in {seconds:.3f} s, {seconds / times['hybridcc']:.2f}×")


def rate(seeds: range) -> None:
    """Useful flops of training on a million rows × 512, against cuBLAS in half precision."""
    X = np.random.default_rng(0).standard_normal((1_000_000, 512), np.float32)
    y = 2 * (X[:, 0] * X[:, 1] > X[:, 2]) + (X[:, 3] > np.abs(X[:, 4]))
    native, work = CudaCache.train_block, []

    def counted(cache: CudaCache, engine: Any, **block: Any) -> int:
        start = time.perf_counter()
        steps = native(cache, engine, **block)
        (width, units), outputs = block["units"].shape, len(block["bias"])
        flops = block["batches"].size * units * (4 * width + 6 * outputs)
        work.append((flops, time.perf_counter() - start))
        return steps

    cascade(0, max_units=1).fit(X[:100], y[:100])
    with patch.object(CudaCache, "train_block", counted):
        start = time.perf_counter()
        cascade(0, block_size=1024, max_units=2048).fit(X, y)
        whole = time.perf_counter() - start
    flops, training = np.sum(work, axis=0)
    square, times = torch.randn(8192, 8192, dtype=torch.float16, device="cuda"), []
    for _ in range(3 + len(seeds)):
        torch.cuda.synchronize()
        start = time.perf_counter()
        square @ square
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    blas = 2 * 8192**3 / min(times)
    for name, seconds in ("training", training), ("the whole fit, with its upload", whole):
        print(f"{name}: {flops / seconds / blas:.0%} of cuBLAS's {blas / 1e12:.0f} TFLOP/s")


def mixed(seeds: range) -> None:
    """Both layouts have all cores."""
    layout.race(
        "fashion",
        {
            "a GPU rank": ([], {"device": "cuda", "n_threads": None}),
            "and three CPU ranks": (layout.mpirun(4), {"device": "mixed", "n_threads": None}),
        },
        seeds,
    )


if __name__ == "__main__":
    print(Workers(device="cuda").gpu.name)
    sections.run(__doc__, [accuracy, race, rate, mixed])
