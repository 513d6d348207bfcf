"""The command line of a benchmark that has several sections."""

import argparse
from collections.abc import Callable, Sequence

from hybridcc.parallel.workers import simd_levels


def run(
    description: str | None, functions: Sequence[Callable[[range], None]], seeds: int = 5
) -> None:
    sections = {function.__name__: function for function in functions}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sections", nargs="*", help=", ".join(sections))
    parser.add_argument("--seeds", type=int, default=seeds)
    options = parser.parse_args()
    print("SIMD level:", simd_levels()[-1])
    for name in options.sections or sections:
        print(f"\n# {name}", flush=True)
        sections[name](range(options.seeds))
