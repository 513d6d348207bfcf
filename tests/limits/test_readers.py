"""No file may crash or hang a reader, or make it take memory without bound."""

import re
from pathlib import Path

from support import results_of


def test_damaged_files_are_read_or_refused(tmp_path):
    outcomes = results_of(Path(__file__).with_name("fuzz.py"), tmp_path, 3000, 0)
    for kind in (
        ".wrl",
        ".abs",
        ".bnt",
        ".ply",
        ".xyz",
        ".obj",
        ".off",
        ".stl",
        ".pcd",
        ".glb",
        ".hcc",
    ):
        assert min(outcomes[f"{kind} accepted"], outcomes[f"{kind} refused"]) > 5


def test_files_past_the_limits_are_refused_within_little_memory(tmp_path):
    refusals = results_of(Path(__file__).with_name("oversized.py"), tmp_path)
    assert len(refusals) == 23
    for name, message in refusals.items():
        assert re.search("limit|claims|truncated|compressed|header needs|nested", message), name
