"""Reproduces the papers, and rewrites docs/papers.md and its plot.

Usage: python -m bench.papers ORL_FOLDER
"""

import argparse
from pathlib import Path

from matplotlib.figure import Figure

from bench.papers import hopfield, layered, ocon, rbf
from bench.papers.page import prose
from hybridcc.parallel import Workers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("orl", type=Path, help="with s1/1.pgm to s40/10.pgm")
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[2] / "docs")
    options = parser.parse_args()
    if not (options.orl / "s40/10.pgm").exists():
        parser.error(f"{options.orl}: it has no s40/10.pgm, so it is not the ORL database")

    figure = Figure(figsize=(11, 7.5), layout="constrained")
    (first, second), (third, fourth) = figure.subplots(2, 2)
    workers = Workers()
    parts = [
        "# The papers, reproduced",
        prose(f"""`python -m bench.papers ORL_FOLDER` writes this page. These figures are from
        {workers.threads} cores at the SIMD level `{workers.simd}`, with default parameters unless
        stated. Those in **bold** miss the project's goal. The ORL faces are by AT&T Laboratories
        Cambridge, and Fashion-MNIST is by Zalando Research."""),
        "![Published figures beside ours](papers.png)",
    ]
    for section in (
        rbf.section(options.orl, first),
        hopfield.section(options.orl, second, third),
        ocon.section(options.orl, fourth),
        layered.section(options.orl),
    ):
        for part in section:
            print(part, end="\n\n", flush=True)
            parts.append(part)
    for axes in figure.axes:
        axes.legend(fontsize="small")
    figure.savefig(options.output / "papers.png", dpi=90)
    (options.output / "papers.md").write_text("\n\n".join(parts) + "\n")


main()
