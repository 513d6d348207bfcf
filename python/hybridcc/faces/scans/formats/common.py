"""The everyday formats for meshes and point clouds."""

import io
import re
from pathlib import Path

import numpy as np

from hybridcc.arrays import Array
from hybridcc.faces.errors import NoFaceError
from hybridcc.faces.scans.formats.limits import check_points


def read_mesh(path: Path) -> Array:
    """The vertices of every part. Triangles are ignored, so a mesh is like its bare points."""
    import trimesh

    data, kind = path.read_bytes(), path.suffix[1:].lower()
    if kind in ("obj", "off"):  # Comments come in any encoding.
        data = data.decode("ascii", "ignore").encode()
    # From a stream, trimesh cannot follow the file's references to other files.
    scene = trimesh.load_scene(io.BytesIO(data), kind, process=False, skip_materials=True)
    placed = [scene.graph[node] for node in scene.graph.nodes_geometry]
    check_points(sum(len(scene.geometry[name].vertices) for _, name in placed))
    parts = [trimesh.transform_points(scene.geometry[name].vertices, pose) for pose, name in placed]
    return np.vstack([np.empty((0, 3)), *parts])


def read_xyz(path: Path) -> Array:
    """The first three numbers of each line, after any heading."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    first = re.search(
        r"^[ \t]*(?:[-+]?\.?\d[\d.,eE+-]*[ \t,;]+){2}[-+]?\.?\d.*", text[:100_000], re.M
    )
    if not first:
        raise NoFaceError("no line has three numbers")
    # Commas are decimal if something else separates the numbers.
    decimal = re.match(r"\s*[-+\d,eE]*\d[ \t;]+[-+\d,eE]*\d[ \t;]+[-+\d]", first[0])
    text = text[first.start() :].replace(",", "." if decimal else " ").replace(";", " ")
    return np.loadtxt(io.StringIO(text), usecols=(0, 1, 2), ndmin=2)


def read_pcd(path: Path) -> Array:
    from pypcd4 import PointCloud

    with path.open("rb") as stream:
        promised = re.search(rb"POINTS +(\d+)", stream.read(10_000))
    check_points(int(promised[1]) if promised else 0)
    cloud = PointCloud.from_path(path)
    points = cloud.numpy(("x", "y", "z"))
    if len(points) < cloud.metadata.points:
        raise NoFaceError("it is truncated")
    return points
