"""Offers files past the stated limits, under a memory cap. Prints each one's refusal as JSON."""

import gzip
import io
import json
import struct
import sys
import zipfile
from pathlib import Path

import numpy as np
from capped import cap_memory, watchdog

from hybridcc import load
from hybridcc.faces import read_points
from hybridcc.io.archive import _checksums
from hybridcc.tables import Request, read_training_table

sys.path.append(str(Path(__file__).parents[1]))
from scan_files import as_glb


def huge_array():
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**4)}
    np.lib.format.write_array_header_1_0(stream := io.BytesIO(), header)
    return stream.getvalue()


def zipped(members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return stream.getvalue()


MANIFEST = {"manifest.json": b'{"format": "hybridcc", "version": 1}'}
LIAR = MANIFEST | {"a.npy": huge_array()}
ABS = b"%d rows\n%d columns\npixels (flag X Y Z):\n"
WRL = b"#VRML V2.0 utf8\n"
POINTS = (
    b"DEF n0 Shape { geometry PointSet { coord Coordinate { point [" + b"1 2 3," * 9999 + b"] } } }"
)
ZEROS = gzip.compress(b"0 " * (1 << 23))
# The start of each file, and the size that a hole then gives it.
FILES = {
    "claim.hcc": (zipped(LIAR | {"SHA256SUMS": _checksums(LIAR)}), 0),
    "packed.hcc": (zipped(MANIFEST | {"a.npy": bytes(1 << 24)}, zipfile.ZIP_DEFLATED), 0),
    "nested.hcc": (zipped({"manifest.json": b"[" * 10**6}), 0),
    "large.hcc": (b"PK", 5 << 30),
    "claim.abs": (ABS % (90_000, 90_000), 0),
    "packed.abs.gz": (gzip.compress(ABS % (2, 2)) + ZEROS * 200, 0),
    "claim.bnt": (struct.pack("<HHdHI", 20_000, 20_000, 0, 0, 2 * 10**9), 0),
    "large.bnt": (b"", 2 << 30),
    "nested.wrl": (WRL + b"Group { children " * 10**5, 0),
    "reused.wrl": (
        WRL
        + POINTS
        + b"".join(
            b"DEF n%d Group { children [ USE n%d USE n%d ] }" % (i + 1, i, i) for i in range(13)
        ),
        0,
    ),
    "prototypes.wrl": (
        WRL
        + b"PROTO P0 [ ] { Group { } }"
        + b"".join(
            b"PROTO P%d [ ] { Group { children [ P%d { } P%d { } ] } }" % (i + 1, i, i)
            for i in range(40)
        ),
        0,
    ),
    "old.wrl": (
        b"#VRML V1.0 ascii\nDEF n0 Group { }"
        + b"".join(b"DEF n%d Group { USE n%d USE n%d }" % (i + 1, i, i) for i in range(40)),
        0,
    ),
    "claim.glb": (as_glb(b"", {"count": 10**9}), 0),
    "claim.stl": (bytes(80) + struct.pack("<I", 10**7), 0),
    "claim.off": (b"OFF\n9000000000 0 0\n", 0),
    "columns.pcd": (b"FIELDS x y z h\nCOUNT 1 1 1 999999999\nPOINTS 1\nDATA binary\n", 0),
    "packed.pcd": (
        b"FIELDS x y z\nPOINTS 1\nDATA binary_compressed\n" + struct.pack("<II", 0, 4 * 10**9),
        0,
    ),
    "quotes.wrl": (WRL + b"Group { " + b'"\\' * 10**6, 0),
    "words.wrl": (WRL + b"a " * (3 * 10**6), 0),
    "packed.wrl": (gzip.compress(WRL) + ZEROS * 200, 0),
    "claim.ply": (
        b"ply\nformat binary_little_endian 1.0\nelement vertex 9000000000\nend_header\n",
        0,
    ),
    "claim.npz": (zipped({"X.npy": huge_array(), "y.npy": huge_array()}), 0),
    "wide.csv": (
        b",".join(b"c%d" % i for i in range(100_001)) + b"\n" + b"1," * 100_000 + b"1\n",
        0,
    ),
}


def read(path):
    if path.suffix in (".csv", ".npz"):
        return read_training_table(Request(path, [] if path.suffix == ".npz" else ["c0"]))
    return load(path) if path.suffix == ".hcc" else read_points(path)


cap_memory(1 << 30)
refusals = {}
for name, (start, size) in FILES.items():
    with (path := Path(sys.argv[1], name)).open("wb") as stream:
        stream.write(start)
        stream.truncate(max(size, len(start)))
    try:
        with watchdog():
            read(path)
    except ValueError as error:
        refusals[name] = str(error)
    path.unlink()
print(json.dumps(refusals))
