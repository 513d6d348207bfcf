"""Real faces in photos."""

from bench.datasets import DATA, orl_files, yale_files
from bench.photos import open_set
from hybridcc.faces import FaceRecognizer, evaluate
from hybridcc.faces.sources import Finder
from support import refusal


def test_orl_from_one_picture_each():
    recognizer = FaceRecognizer().enroll(orl_files(0, slice(1)))
    assert evaluate(recognizer, orl_files(0, slice(1, 10))).summary()["rank1"] > 0.86


def test_orl_strangers_are_turned_away():
    summary = open_set(0)
    assert summary["rank1"] > 0.98
    assert summary["named_rightly"] > 0.85
    assert summary["strangers_accepted"] < 0.05


def test_a_gallery_of_one_is_safe():
    recognizer = FaceRecognizer().enroll(orl_files(0, slice(5), [3]))
    summary = evaluate(recognizer, orl_files(0, slice(5, 10))).summary()
    assert summary["named_rightly"] >= 0.6
    assert summary["strangers_accepted"] <= 0.01


def test_yale_uncropped():
    recognizer = FaceRecognizer().enroll(yale_files(enrolled=True))
    assert evaluate(recognizer, yale_files(enrolled=False)).summary()["rank1"] >= 0.97


def test_a_pgm_with_converted_line_endings_is_damaged():
    assert "damaged" in refusal("faces", "inspect", DATA / "damaged/line_endings_converted.pgm")


def test_kinect_depth_images_are_not_taken_for_photos():
    assert {source.photo for source in Finder().sources(DATA / "rap3df")} == {None}
