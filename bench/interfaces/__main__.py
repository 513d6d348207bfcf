"""Times every interface beside a peer, and lists the worst gaps last.

Usage: python -m bench.interfaces [estimators] [commands] [faces]
"""

import sys
import tempfile
import warnings
from importlib import import_module
from pathlib import Path

from bench.interfaces.cases import pretty, seconds

_SECTIONS = "estimators", "commands", "faces"


def main() -> None:
    warnings.simplefilter("ignore")
    gaps = []
    for name in sys.argv[1:] or _SECTIONS:
        print(f"\n# {name}")
        with tempfile.TemporaryDirectory() as folder:
            for case in import_module(f"bench.interfaces.{name}").cases(Path(folder)):
                ours, *theirs = seconds(*filter(None, (case.ours, case.peer)))
                line = f"{case.subject:19}{case.action:28}{case.size:16}{pretty(ours):>9}"
                if theirs:
                    line += f"{pretty(theirs[0]):>10}{ours / theirs[0]:7.2f}× {case.peer_name}"
                    gaps.append((ours / theirs[0], line))
                print(line, flush=True)
    print(
        "\n# slower than the peer", *(line for ratio, line in sorted(gaps) if ratio > 1), sep="\n"
    )


main()
