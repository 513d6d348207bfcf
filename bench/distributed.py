"""Time to 84% on two million rows against PyTorch, on two threads and on two hosts. It needs root.

Usage: python -m bench.distributed [--seeds 3] [SECTION...]
"""

import json
import os
import subprocess
import sys
import time
from typing import Any

import torch
from torch import distributed
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import fp16_compress_hook
from torch.nn import functional

from bench import datasets, layout, peers, sections
from bench.hosts import ADDRESSES, two_hosts
from bench.torch_peers import TorchMLP
from hybridcc import CascadeClassifier, world

ROWS, GOAL = 2_000_000, 0.84
# Chosen on validation rows. The section `tune` shows that cheaper ones miss the goal.
OURS: dict[str, Any] = {"block_size": 192, "max_units": 384, "steps": 1000}
THEIRS: dict[str, Any] = {"layers": (256, 256), "epochs": 6, "rate": 0.005, "batch": 2048}


class DistributedMLP(TorchMLP):
    """DistributedDataParallel over gloo, with gradients in half precision. `batch` is a rank's."""

    def _descend(self, inputs: Any, labels: Any, batches: Any) -> None:
        parts = []
        for weight, bias in zip(*self.network[:2], strict=True):
            parts += [linear := torch.nn.Linear(1, 1), torch.nn.GELU()]
            linear.weight, linear.bias = weight, bias
        network = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*parts[:-1]))
        network.register_comm_hook(None, fp16_compress_hook)
        optimiser = torch.optim.AdamW(network.parameters(), self.rate, fused=True)
        for step, rows in enumerate(batches):
            optimiser.param_groups[0]["lr"] = self._rate(step, len(batches))
            optimiser.zero_grad()
            with torch.autocast("cpu", torch.bfloat16):
                outputs = network(inputs[rows])
            functional.cross_entropy(
                outputs.float(), labels[rows], label_smoothing=self.smoothing
            ).backward()
            optimiser.step()


def tune(seeds: range) -> None:
    split = datasets.hard(ROWS)
    split = split._replace(X_test=(other := datasets.hard(100_000, part=2)).X, y_test=other.y)
    for size, steps in (192, 850), (192, 1000), (256, 700):
        budget: dict[str, Any] = {"block_size": size, "max_units": 2 * size, "steps": steps}
        print(budget, *peers.timed(CascadeClassifier(random_state=0, **budget), split), flush=True)
    for layers, epochs, rate, batch in [((256, 256), 4, 0.005, 2048), ((256, 256), 5, 0.01, 4096)]:
        model = TorchMLP(0, layers, epochs, rate, "bfloat16", batch)
        print(layers, epochs, rate, batch, *peers.timed(model, split), flush=True)


def threads(seeds: range) -> None:
    split = datasets.hard(ROWS)
    for mode in "bfloat16", "compiled bfloat16":
        brief: dict[str, Any] = THEIRS | {"epochs": 0.01}
        TorchMLP(0, mode=mode, **brief).fit(split.X, split.y)
        runs = [peers.timed(TorchMLP(seed, mode=mode, **THEIRS), split) for seed in seeds]
        _report(f"PyTorch, {mode}", [{"score": score, "seconds": time} for score, time in runs])
    _report("hybridcc", layout.fit([], ROWS, seeds, n_threads=2, **OURS))
    _report("hybridcc, defaults", layout.fit([], ROWS, seeds, n_threads=2))


def hosts(seeds: range) -> None:
    with two_hosts(round_trip_ms=1) as two:
        command = [
            *two.mpirun,
            sys.executable,
            "-m",
            "bench.distributed",
            "--rank",
            str(len(seeds)),
        ]
        _report("PyTorch", json.loads(subprocess.check_output(command)))
        _report("hybridcc", layout.fit(two.mpirun, ROWS, seeds, data="sharded", **OURS))
        _report("hybridcc, defaults", layout.fit(two.mpirun, ROWS, seeds, data="sharded"))


def _report(side: str, runs: list[dict[str, Any]]) -> None:
    line = f"{side}: {layout.median(runs, 'score'):.2%} in {layout.median(runs, 'seconds'):.2f} s"
    if "history" in runs[0]:
        firsts = [
            next((e for e in run["history"] if e["score"] >= GOAL), run["history"][-1])
            for run in runs
        ]
        score, seconds = (layout.median(firsts, key) for key in ("score", "seconds"))
        line += f"; validation reaches {score:.2%} at {seconds:.2f} s"
    print(line, flush=True)


def _rank(seeds: int) -> None:
    """Each rank takes a whole batch of its own, which halves the exchanges."""
    rank, split, runs = world().rank, datasets.hard(ROWS), []
    os.environ["GLOO_SOCKET_IFNAME"] = "link0"
    torch.set_num_threads(1)
    distributed.init_process_group("gloo", f"tcp://{ADDRESSES[0]}:29500", rank=rank, world_size=2)
    X, y = split.X[rank::2].copy(), split.y[rank::2].copy()
    for seed in range(seeds):
        model = DistributedMLP(2 * seed + rank, mode="bfloat16", **THEIRS)
        distributed.barrier()
        start = time.perf_counter()
        model.fit(X, y)
        runs.append(
            {
                "seconds": time.perf_counter() - start,
                "score": model.score(split.X_test, split.y_test),
            }
        )
    distributed.destroy_process_group()
    if rank == 0:
        print(json.dumps(runs))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--rank"]:
        _rank(int(sys.argv[2]))
    else:
        sections.run(__doc__, [tune, threads, hosts], seeds=3)
