import gzip
import struct

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from pypcd4 import Encoding, PointCloud

from hybridcc.faces import NoFaceError, read_points
from scan_files import SAMPLES, as_abs, as_bnt, as_wrl

BALL = trimesh.creation.icosphere(1, 50)
numbers = st.floats(-1e3, 1e3, allow_subnormal=False)
ranges = arrays(
    float, st.tuples(st.just(3), st.integers(1, 4), st.integers(1, 4)), elements=numbers
)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(name, content):
        path = tmp_path_factory.getbasetemp() / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_points(path)

    return read


def assert_same_points(got, wanted):
    distances = np.linalg.norm(got[:, None] - wanted, axis=2)
    assert max(distances.min(axis=0).max(), distances.min(axis=1).max()) < 1e-3


@pytest.mark.parametrize("kind", ["ply", "obj", "stl", "off", "glb"])
def test_meshes(read, kind):
    assert_same_points(read(f"s.{kind.upper()}", BALL.export(file_type=kind)), BALL.vertices)


@pytest.mark.parametrize("kind", ["ply", "obj", "glb", "xyz"])
def test_bare_points(read, kind):
    content = trimesh.PointCloud(BALL.vertices).export(file_type=kind)
    assert_same_points(read(f"s.{kind}", content), BALL.vertices)


@pytest.mark.parametrize(("order", "name"), [("<", b"little"), (">", b"big")])
def test_ply_with_other_properties_and_mixed_polygons(read, order, name):
    header = b"""ply\r\nformat binary_%s_endian 1.0\r\ncomment Ger\xe4t\r\nelement camera 1
    property int32 id\nelement vertex 4\nproperty uchar red\nproperty double x\nproperty float y
    property float32 z\nelement face 2\nproperty list uint8 int vertex_indices\nend_header\n"""
    body = struct.pack(order + "i", 7)
    body += b"".join(struct.pack(order + "Bdff", 9, *row) for row in np.eye(4, 3))
    body += struct.pack(order + "B3iB4i", 3, 0, 1, 2, 4, 0, 1, 2, 3)
    assert read("s.ply", header % name + body).tolist() == np.eye(4, 3).tolist()


def test_ascii_ply_and_gzipped_wrl(read):
    assert_same_points(read("s.ply", BALL.export(file_type="ply", encoding="ascii")), BALL.vertices)
    assert read("s.wrl", gzip.compress(as_wrl(np.ones((1, 3))))).tolist() == [[1, 1, 1]]


def test_parts_of_a_scene_are_placed(read):
    scene = trimesh.Scene([BALL])
    scene.add_geometry(BALL, transform=trimesh.transformations.translation_matrix([200, 0, 0]))
    wanted = np.vstack([BALL.vertices, np.add(BALL.vertices, [200, 0, 0])])
    assert_same_points(read("s.glb", scene.export(file_type="glb")), wanted)


def test_obj_with_parts_and_a_missing_material_file(read):
    text = "mtllib gone.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nvt 0 0\n"
    text += "o a\nusemtl skin\nf 1/1 2/1 3/1\no b\nusemtl eye\nf 1/1 2/1 4/1\n"
    assert_same_points(read("s.obj", b"# Ger\xe4t\n" + text.encode()), np.eye(4, 3))


@pytest.mark.parametrize(
    "text",
    [
        "1.5 2 -3\n4 5 6\n",
        "\ufeffx,y,z\r\n1.5,2,-3\r\n\r\n4,5,6",
        "Scan 7\n2\n1,5;2;-3\n4;5;6\n",
        "# points\n1.5\t2\t-3\t255\t0\t0\n4\t5\t6\t255\t0\t0\n",
        "1.5, 2, -3\n4, 5, 6\n",
    ],
)
def test_xyz_as_people_save_it(read, text):
    assert read("s.xyz", text).tolist() == [[1.5, 2, -3], [4, 5, 6]]


@pytest.mark.parametrize("encoding", [Encoding.ASCII, Encoding.BINARY, Encoding.BINARY_COMPRESSED])
def test_pcd(tmp_path, encoding):
    PointCloud.from_xyz_points(np.array(BALL.vertices)).save(tmp_path / "s.pcd", encoding)
    assert_same_points(read_points(tmp_path / "s.pcd"), BALL.vertices)


@pytest.mark.parametrize(("name", "hole"), [("d.png", 0), ("d.tiff", np.nan), ("d.npy", np.nan)])
def test_depth_images_leave_holes_out(tmp_path, name, hole):
    depth = np.array([[1000, hole], [0, 2000]], "u2" if hole == 0 else "f4")
    path = tmp_path / name
    np.save(path, depth) if name == "d.npy" else Image.fromarray(depth).save(path)
    assert read_points(path, (100, 200, 0.5, 0)).tolist() == [[-5, 0, 1000], [10, 10, 2000]]
    with pytest.raises(NoFaceError, match="intrinsics"):
        read_points(path)


@given(ranges, st.randoms())
def test_research_formats_round_trip(read, planes, random):
    valid = np.reshape([random.random() < 0.7 for _ in planes[0].flat], planes[0].shape)
    wanted = planes[:, valid].T.tolist()
    assert read("s.abs", as_abs(planes, valid)).tolist() == wanted
    assert read("s.abs.gz", gzip.compress(as_abs(planes, valid))).tolist() == wanted
    assert read("s.bnt", as_bnt(planes, valid)).tolist() == wanted


@given(ranges, numbers)
def test_wrl_applies_transforms_wherever_they_are_written(read, planes, shift):
    x, y, z = planes.reshape(3, -1)
    fields = f"translation {shift} 0 0 scale 2 3 4", f"rotation 0 0 2 {np.pi / 2} center 1 0 0"
    wanted = np.column_stack([-3 * y + 1 + shift, 2 * (x - 1), 4 * z])
    np.testing.assert_allclose(read("s.wrl", as_wrl(np.c_[x, y, z], *fields)), wanted, atol=1e-9)


def test_wrl_reuses_named_nodes_under_nested_transforms(read):
    again = b"Transform { scale 2 2 2 children Transform { translation 0 0 1 children USE face } }"
    assert read("s.wrl", as_wrl(np.ones((1, 3))) + again).tolist() == [[1, 1, 1], [2, 2, 4]]


DOUBLING = "".join(f"DEF n{i + 1} Group {{ children [ USE n{i} USE n{i} ] }}" for i in range(60))
ASCII_PLY = trimesh.PointCloud(BALL.vertices).export(file_type="ply", encoding="ascii")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("s.ply", b"", "empty"),
        ("s.ply", BALL.export(file_type="ply")[:-5], "truncated"),
        ("s.ply", b"\n".join(ASCII_PLY.splitlines()[:30]), "truncated"),
        ("s.ply", b"ply\nformat ascii 1.0\nelement vertex 9000000000\nend_header\n", "limit"),
        ("s.abs", SAMPLES["s.abs"][:-9], "header needs 16"),
        ("s.abs", b"90000 rows\n90000 columns\npixels (flag X Y Z):\n1", "limit"),
        ("s.bnt", SAMPLES["s.bnt"][:-1], "truncated"),
        ("s.wrl", SAMPLES["s.wrl"][:-30], "truncated"),
        ("s.wrl", "#VRML V1.0 ascii", "only VRML 2"),
        ("s.wrl", "#VRML V2.0 utf8\n" + "Group { children " * 5000, "limit"),
        ("s.wrl", "#VRML V2.0 utf8\nDEF n0 Group { }" + DOUBLING, "limit"),
        ("s.doc", "text", "must be one of"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_bad_files_are_refused_with_the_cause(read, name, content, cause):
    with pytest.raises(NoFaceError, match=cause):
        read(name, content)
