"""Photos as people have them, and finding the faces in them."""

import io
import json

import numpy as np
import pytest
from PIL import Image
from skimage import data
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from hybridcc.faces import Eigenfaces, FineGradients, NoFaceError, OrientationMap, find_faces
from hybridcc.faces.photos.synthetic import View
from hybridcc.faces.sources import Finder
from support import photo, refusal, succeeds

FACE = photo(0, 0)


def encoded(image, kind, **options):
    image.save(stream := io.BytesIO(), kind, **options)
    return stream.getvalue()


def sideways(kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    return encoded(FACE.rotate(90, expand=True), kind, exif=exif.tobytes(), quality=95)


def deep(scale):
    return Image.fromarray(np.asarray(FACE).astype("u2") * scale)


FILES = {
    "a.JPG": lambda: encoded(FACE.convert("RGB"), "JPEG", quality=95),
    "subject01.happy": lambda: encoded(FACE, "GIF"),
    "no ending é": lambda: encoded(FACE, "PPM"),
    "really a bmp.png": lambda: encoded(FACE, "BMP"),
    "a.webp": lambda: encoded(FACE, "WEBP", lossless=True),
    "phone.HEIC": lambda: encoded(FACE.convert("RGB"), "HEIF", quality=95),
    "turned.heic": lambda: sideways("HEIF"),
    "turned.jpg": lambda: sideways("JPEG"),
    "turned.webp": lambda: sideways("WEBP"),
    "turned.tif": lambda: encoded(FACE.rotate(90, expand=True), "TIFF", tiffinfo={0x0112: 6}),
    "readme photo.png": lambda: encoded(FACE, "PNG"),
    "palette.png": lambda: encoded(FACE.convert("RGB").quantize(), "PNG", transparency=255),
    "alpha.png": lambda: encoded(FACE.convert("RGBA"), "PNG"),
    "print.jpg": lambda: encoded(FACE.convert("CMYK"), "JPEG", quality=95),
    "16.png": lambda: encoded(deep(257), "PNG"),
    "12.tiff": lambda: encoded(deep(16), "TIFF"),
    "16.pgm": lambda: encoded(deep(257), "PPM"),
    "float.tif": lambda: encoded(Image.fromarray(np.asarray(FACE, "f4") / 255), "TIFF"),
}


@pytest.mark.parametrize("name", FILES)
def test_every_encoding_gives_the_same_face(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name]())
    for junk in ".DS_Store", "Thumbs.db", f"._{name}", "README", "notes.txt":
        (tmp_path / junk).write_text("P1 was late" if junk == "notes.txt" else "junk")
    (source,) = Finder().sources(tmp_path)
    (face,), (wanted,) = find_faces(source.photo), find_faces(FACE)
    np.testing.assert_allclose(face.box, wanted.box, atol=1)
    assert np.abs(face.pixels - wanted.pixels).mean() < 0.02


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "PPM", "GIF", "BMP", "TIFF", "WEBP", "HEIF"])
def test_a_truncated_file_is_named_as_damaged(tmp_path, kind):
    whole = encoded(FACE, kind)
    (tmp_path / "cut.short").write_bytes(whole[: len(whole) * 2 // 3])
    assert len(Finder().sources(tmp_path)) == 1
    assert "cut.short: it is damaged" in refusal("faces", "inspect", tmp_path / "cut.short")


@pytest.mark.parametrize("darkest", [10, 11])  # 10 is the line feed.
def test_a_pgm_that_was_copied_as_text_is_damaged(tmp_path, darkest):
    pixels = np.asarray(FACE).clip(11)
    pixels[5, 5] = darkest
    (tmp_path / "a.pgm").write_bytes(
        encoded(Image.fromarray(pixels), "PPM").replace(b"\n", b"\r\n")
    )
    with pytest.raises(NoFaceError, match="copied as text"):
        find_faces(tmp_path / "a.pgm")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [9000, 10_000, 90_000])
def test_a_small_file_that_claims_a_huge_picture_is_refused(tmp_path, side):
    (tmp_path / "a.pgm").write_bytes(b"P5 %d %d 255 ..." % (side, side))
    with pytest.raises(NoFaceError, match="the limit is 80 megapixels"):
        find_faces(tmp_path / "a.pgm")


def test_a_face_is_found_in_a_fifty_megapixel_picture(tmp_path):
    Image.fromarray(data.astronaut()[:384]).resize((8192, 6144)).save(tmp_path / "a.jpg")
    options = "--json", "--plot", tmp_path / "a.png"
    (face,) = json.loads(succeeds("faces", "inspect", tmp_path / "a.jpg", *options).stdout)["faces"]
    left, top, right, bottom = np.array(face["box"]) / 16
    assert 160 < left < 190 < 260 < right < 290
    assert 30 < top < 80 < 155 < bottom < 190
    assert Image.open(tmp_path / "a.png").width > 500


@pytest.mark.parametrize("angle", [-30, 30, 90, 180, 270])
def test_a_tilted_or_sideways_face_is_turned_upright(angle):
    scene = Image.fromarray(data.astronaut()[:260, 60:400])
    (upright,), (turned,) = (
        find_faces(scene.rotate(-a, Image.Resampling.BICUBIC, expand=True)) for a in (0, angle)
    )
    assert (turned.roll_deg - upright.roll_deg - angle + 180) % 360 == pytest.approx(180, abs=3)
    assert np.abs(turned.pixels - upright.pixels).mean() < 0.08


def test_a_crop_and_the_whole_picture_give_one_frame():
    (whole,), (crop,) = find_faces(data.astronaut()), find_faces(data.astronaut()[40:190, 165:285])
    np.testing.assert_allclose(np.add(crop.box, [165, 40] * 2), whole.box, atol=3)


def test_every_face_of_a_crowd_is_found():
    wide = View(250, shape=(80, 64))
    rows = [[np.asarray(photo(8 * i + j, 0, 0, wide)) for j in range(8)] for i in range(5)]
    assert len(find_faces(np.block(rows))) == 40


@pytest.mark.parametrize("name", ["coffee", "brick", "chelsea", "text", "noise", "blank"])
def test_a_picture_without_a_face_fails(name):
    made = {"noise": np.random.default_rng(0).random((112, 92)), "blank": np.zeros((112, 92))}
    with pytest.raises(NoFaceError, match="no face was found"):
        find_faces(made[name] if name in made else getattr(data, name)())


@pytest.mark.parametrize("wall_mm", [0, 2000])
def test_a_depth_image_is_not_a_photo(tmp_path, wall_mm):
    y, x = np.mgrid[-60:60, -50:50]
    depth = np.where(np.hypot(x, y) < 45, 800 + (x * x + y * y) / 30, wall_mm)
    Image.fromarray(depth.astype("u2")).save(tmp_path / "a.png")
    assert Finder().kind(tmp_path / "a.png") == "scan"
    assert [
        source.photo for source in Finder().sources([depth, Image.open(tmp_path / "a.png")])
    ] == [None, None]


@pytest.mark.parametrize("family", [OrientationMap(), FineGradients("pca", 20), Eigenfaces()])
def test_each_family_tells_people_apart_in_a_pipeline(family):
    people = np.arange(36) % 9
    faces = np.array([find_faces(photo(p, i, side_deg=0))[0].pixels for i, p in enumerate(people)])
    model = make_pipeline(clone(family), KNeighborsClassifier(1)).fit(faces[:27], people[:27])
    assert model.score(faces[27:].reshape(9, -1), people[27:]) > 0.85
