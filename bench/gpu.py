"""The CUDA back end beside the CPU and PyTorch, on one GPU, after warming up. Uploads are timed.

Usage: python -m bench.gpu [--seeds 5] [SECTION...]
"""

import time
from functools import partial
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


class GpuMLP(TorchMLP):
    device = "cuda"

    def fit(self, X: Any, y: Any) -> Any:
        super().fit(X, y)
        torch.cuda.synchronize()
        return self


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
        side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(3):
                take_step()
        torch.cuda.current_stream().wait_stream(side)
        with torch.cuda.graph(graph):
            take_step()
        for _ in range(len(batches) - 3):
            graph.replay()


def cascade(seed: int, device: str = "cuda", **parameters: Any) -> CascadeClassifier:
    return CascadeClassifier(device=device, random_state=seed, **parameters)


def accuracy(seeds: range) -> None:
    for load, device in product((datasets.letter, datasets.fashion), ("cpu", "cuda")):
        score, seconds = peers.median_run(partial(cascade, device=device), load(), seeds)
        print(f"{load.__name__}, {device}: {score:.2%} in {seconds:.3f} s")


def race(seeds: range) -> None:
    """Each side's quickest setting whose median accuracy on Fashion-MNIST meets the goal."""
    raw = datasets.fashion()
    scaled = peers.standardised(raw)
    torch.set_float32_matmul_precision("high")
    options = [
        {
            "layers": (units,),
            "epochs": epochs,
            "rate": 0.003 * (batch / 256) ** 0.5,
            "batch": batch,
            "mode": mode,
        }
        for units, epochs, batch, mode in product(
            (256, 1024), (3, 5, 8, 12), (256, 1024, 2048), ("eager", "bfloat16")
        )
    ]
    budgets: list[Any] = [
        {"max_units": u, "steps": s} for u, s in product((256, 512, 2048), (250, None, 1000))
    ]
    sides: dict[str, tuple[datasets.Split, list[Any]]] = {
        "hybridcc": (raw, [partial(cascade, **budget) for budget in budgets]),
        "PyTorch, eager": (scaled, [partial(GpuMLP, **option) for option in options]),
        "PyTorch, CUDA graph": (scaled, [partial(GraphedMLP, **option) for option in options]),
    }
    times = {}
    for name, (split, settings) in sides.items():
        times[name] = np.inf
        for make in settings:
            score, seconds = peers.median_run(make, split, seeds[:3])
            print(f"{name}, {make.keywords}: {score:.2%} in {seconds:.3f} s")
            times[name] = min(times[name], seconds if score >= GOAL else np.inf)
    for name, seconds in times.items():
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
