import gzip
import struct

import DracoPy
import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from pypcd4 import Encoding, PointCloud

from hybridcc.faces import NoFaceError, read_points
from hybridcc.faces.sources import Finder
from scan_files import (
    PROTOTYPES,
    SAMPLES,
    VRML1,
    as_abs,
    as_bnt,
    as_draco_glb,
    as_glb,
    as_ply,
    as_wrl,
)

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


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian", "binary_big_endian"])
@given(st.permutations(["x", "y", "z", "red", "views"]), st.integers(1, 5), st.randoms())
def test_ply_with_lists_anywhere(read, encoding, properties, count, random):
    rows = [
        {name: random.randint(-99, 99) / 4 for name in properties}
        | {"views": [7] * random.randint(0, 2)}
        for _ in range(count)
    ]
    elements = {
        "vertex": (properties, [list(row.values()) for row in rows]),
        "face": (["vertex_indices"], [[[0] * random.randint(3, 4)] for _ in rows]),
        "camera": (["zoom"], [[1.5]]),
    }
    content = as_ply(encoding, dict(random.sample(list(elements.items()), 3)))
    assert read("s.ply", content).tolist() == [[row[axis] for axis in "xyz"] for row in rows]


TEXT_PLY = as_ply("ascii", {"vertex": ("xyz", [[], []])}).decode()
TEXTS = {
    "s.ply": TEXT_PLY + "1.5 2 -3\n4 5 6\n",
    "s.obj": "# C:\\\nv 1.5 2 -3 1 # a\nvn 0 0 1\nv 4 5 \\\n6 0.1 0.2 0.3\nf 1 2 1\n",
    "s.off": "# a\nCOFF\n# b\n2 1 0\n1.5 2 -3 9 9 9 9\n\n4 5 6 9 9 9 9\n3 0 1 0\n",
    "s.stl": "solid vertex\nouter loop\nvertex 1.5 2 -3\nVERTEX 4 5 6\nendloop\nendsolid\n",
    "s.pcd": "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nPOINTS 2\nDATA ascii\n1.5 2 -3\n4 5 6\n",
    "t.pcd": "FIELDS h z y x\nCOUNT 2 1 1 1\nWIDTH 2\nDATA ascii\n0 0 -3 2 1.5\n0 0 6 5 4\n",
}


@pytest.mark.parametrize("name", TEXTS)
def test_text_formats_with_any_spacing(read, name):
    for old, new in (" ", " "), (" ", "\t"), (" ", "  "), ("\n", "\r\n"), ("\n", "\r"):
        assert read(name, TEXTS[name].replace(old, new)).tolist() == [[1.5, 2, -3], [4, 5, 6]]
    untidy = "\ufeff" + TEXTS[name].replace("\n", " \n  ").replace("\\ \n", "\\\n")
    assert read(name, untidy).tolist() == [[1.5, 2, -3], [4, 5, 6]]


def test_binary_pcd_with_padding_and_no_count(read):
    header = b"FIELDS x _ y z _\nSIZE 4 1 4 8 1\nTYPE F U F F U\nPOINTS 1\nDATA binary\n"
    assert read("s.pcd", header + struct.pack("<fBfdB", 1, 9, 2, 3, 9)).tolist() == [[1, 2, 3]]


@pytest.mark.parametrize(("kind", "code"), [("i1", 5120), ("u1", 5121), ("i2", 5122), ("u2", 5123)])
@pytest.mark.parametrize("normalized", [False, True])
def test_quantised_glb(read, kind, code, normalized):
    low, high = np.iinfo(kind).min, np.iinfo(kind).max
    stored = np.array([[low, 0, high, 9], [high, high, 0, 9]], kind)
    accessor = {"bufferView": 0, "count": 2, "componentType": code, "normalized": normalized}
    nodes = [{"children": [1], "translation": [1, 0, 0]}, {"mesh": 0, "scale": [2, 3, 4]}]
    content = as_glb(stored.tobytes(), accessor, [{"byteStride": 4 * stored.itemsize}], nodes)
    local = [[-1 if low else 0, 0, 1], [1, 1, 0]] if normalized else stored[:, :3]
    np.testing.assert_allclose(read("s.glb", content), np.multiply(local, [2, 3, 4]) + np.eye(3)[0])


def test_glb_with_a_sparse_accessor_and_a_rotation(read):
    indices, values = {"bufferView": 0, "componentType": 5125}, {"bufferView": 0, "byteOffset": 4}
    accessor = {"count": 2, "sparse": {"count": 1, "indices": indices, "values": values}}
    node = {"mesh": 0, "rotation": [0, 0, 0.5**0.5, 0.5**0.5], "scale": [2, 1, 1]}
    content = as_glb(struct.pack("<I3f", 1, 1, 0, 3), accessor, nodes=[node])
    np.testing.assert_allclose(read("s.glb", content), [[0, 0, 0], [0, 2, 3]], atol=1e-9)


def test_draco_glb(read):
    compressed = DracoPy.encode(BALL.vertices, BALL.faces, quantization_bits=20)
    assert_same_points(read("s.glb", as_draco_glb(compressed, count=42)), BALL.vertices)


def test_vrml2_prototypes_take_arguments_and_defaults(read):
    assert read("s.wrl", PROTOTYPES).tolist() == [[1, 1, 2], [2, 2, 3], [0, 6, 2], [10, 0, 0]]


def test_vrml1_state_lasts_until_its_separator_ends(read):
    wanted = [[10, -2, 2], [12, 0, 0], [10, 2, 0], [10, 0, 6], [12, 0, 10]]
    np.testing.assert_allclose(read("s.wrl", VRML1), wanted, atol=1e-9)
    np.testing.assert_allclose(
        read("s.wrl", VRML1.decode().replace("  ", "\xa0")), wanted, atol=1e-9
    )


def test_vrml1_from_a_minolta_scanner_keeps_its_millimetres(read):
    content = VRML1.replace(b"ascii\n", b"ascii\n# VIVID-S\n")
    assert read("s.wrl", content)[1].tolist() == [11, 0, 0]


@pytest.mark.parametrize("maxval", [1000, 4095, 65534, 65535])
def test_a_pgm_keeps_its_samples_whatever_its_maxval(tmp_path, maxval):
    depth = np.array([1, 633, maxval - 1, maxval, 0], ">u2")
    for magic, body in (b"P5", depth.tobytes()), (b"P2", " ".join(map(str, depth)).encode()):
        (tmp_path / "d.pgm").write_bytes(b"%s\n# a\n5 1\n%d\n" % (magic, maxval) + body)
        assert read_points(tmp_path / "d.pgm", (1, 1, 0, 0))[:, 2].tolist() == [1, 633, maxval - 1]


def test_intrinsics_of_another_resolution_are_refused(tmp_path):
    Image.fromarray(np.ones((48, 64), "u2")).save(tmp_path / "d.png")
    with pytest.raises(NoFaceError, match=r"centre \(96, 72\) lies outside .* 64 × 48"):
        read_points(tmp_path / "d.png", (140, 140, 96, 72))


def test_a_colour_rendering_of_depth_is_refused_as_one(tmp_path):
    Image.new("RGB", (64, 48)).save(tmp_path / "d.png")
    for given_path in tmp_path, tmp_path / "d.png":
        (source,) = Finder("scans", has_camera=True).sources(given_path)
        with pytest.raises(NoFaceError, match="holds no distances"):
            read_points(source.scan, (50, 50, 32, 24))


MESHOPT = {"buffer": 1, "extensions": {"EXT_meshopt_compression": {}}}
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
        ("s.wrl", "#X3D V3.0 utf8", "does not begin with"),
        ("s.wrl", '#VRML V2.0 utf8\nInline { url "a.wrl" }', "no IndexedFaceSet"),
        ("s.wrl", VRML1.replace(b"1 0 0, 0 1 0", b"1 0 0, nan 1 0"), "'nan' where a number"),
        ("s.wrl", VRML1.replace(b"1 0 0, 0 1 0", b"1,5 0,5 0,5,"), "decimal commas"),
        ("s.wrl", VRML1.replace(b"1 0 0, 0 1 0", b"1 0"), "not 3 for each"),
        ("s.wrl", VRML1.replace(b"10 0 0", b"10 0"), "translation has 2 numbers"),
        ("s.obj", "# a\nv 1 2 3\nv 1,5 2 3\nv 1 2 3\n", "line 3 has decimal commas"),
        ("s.obj", "v 1 2 3\nv 1 2\n", "line 2 has too few numbers"),
        ("s.obj", "<html>", "no line of it gives a vertex"),
        ("s.xyz", "x y z\n1 2 3\n\n4 five 6\n7 8 9", "line 4 has 'five'"),
        ("s.off", "OFF\n3 0 0\n1 2 3\n", "truncated"),
        ("s.stl", BALL.export(file_type="stl")[:-60], "truncated"),
        ("s.stl", BALL.export(file_type="stl_ascii")[:-40], "truncated"),
        ("s.ply", TEXT_PLY + "1 2 3\n4 5,5 6", "line 9 has decimal commas"),
        ("s.ply", TEXT_PLY + "1 2 3 255\n4 5 6 255", "8 numbers, but its header needs 6"),
        ("s.ply", TEXT_PLY.replace("float z", "real z"), "'property real z' is not valid"),
        ("s.ply", TEXT_PLY.replace("float z", "float w"), "x, y and z"),
        ("s.pcd", "FIELDS x y\nPOINTS 1\nDATA ascii\n1 2", "do not include x, y and z"),
        ("s.pcd", "FIELDS x y z\nSIZE 4 4\nDATA ascii\n", "SIZE line should have 3"),
        ("s.pcd", "FIELDS x y z\nPOINTS 2\nDATA binary\n1234", "truncated"),
        ("s.glb", BALL.export(file_type="glb")[:-9], "truncated"),
        ("s.glb", as_draco_glb(b"DRACO", count=3), "Draco-compressed mesh is damaged"),
        ("s.glb", as_glb(b"", {"count": 1, "bufferView": 0}, [MESHOPT]), "meshopt"),
        ("s.glb", as_glb(b"", {"count": 1}, nodes=[{"children": [0]}]), "limit"),
        ("s.glb", as_glb(b"", {"count": 1}, nodes=[{"mesh": 7}]), "^it is damaged or truncated$"),
        ("s.npy", "text", "not a NumPy array"),
        ("s.wrl", "#VRML V2.0 utf8\n" + "Group { children " * 5000, "limit"),
        ("s.wrl", "#VRML V2.0 utf8\nDEF n0 Group { }" + DOUBLING, "limit"),
        ("s.doc", "text", "must be one of"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_bad_files_are_refused_with_the_cause(read, name, content, cause):
    with pytest.raises(NoFaceError, match=cause):
        read(name, content)
