"""Real faces in photos."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from bench.datasets import DATA, dlib_models, orl_files, photo_files, yale_files
from bench.photos import open_set
from hybridcc.faces import FaceRecognizer, evaluate, reader
from hybridcc.faces.sources import Finder
from support import refusal


@pytest.fixture(autouse=True, scope="module")
def _find_each_face_once():
    """Several tests have the same files of ORL as their probes."""
    portraits, remembered = reader.portraits, cache(reader.portraits)

    def shared(source, *options):
        return (remembered if isinstance(source, Path) else portraits)(source, *options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "portraits", shared)
        yield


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


def test_a_close_up_is_nobody_else():
    def close_up(person):
        with Image.open(DATA / f"orl/s{person}/5.pgm") as picture:
            return np.asarray(picture.resize((276, 336)))[90:297]

    gallery = {str(p): [DATA / f"orl/s{p}/{n}.pgm" for n in (1, 2, 3)] for p in range(1, 21)}
    recognizer = FaceRecognizer().enroll(gallery)
    matches = {str(p): recognizer.identify(close_up(p))[0] for p in range(1, 41)}
    assert all(match.identity in (None, name) for name, match in matches.items())
    assert sum(match.best_match == name for name, match in matches.items()) >= 12


def test_frames_of_people_who_walk_towards_the_camera():
    gallery, probes, strangers = (
        photo_files("faces96", part) for part in ("gallery", "probes", "strangers")
    )
    summary = evaluate(
        FaceRecognizer("nearest").enroll(gallery), probes, strangers.values()
    ).summary()
    assert summary["rank1"] > 0.96 and summary["named_rightly"] > 0.85
    assert summary["strangers_accepted"] < 0.04


def test_dlib_names_people_in_news_photos():
    gallery, probes = (list(photo_files("lfw", part).items()) for part in ("gallery", "probes"))
    recognizer = FaceRecognizer(embedder=dlib_models()).enroll(
        {name: own[:2] for name, own in gallery[:20]}
    )
    summary = evaluate(recognizer, {name: own[0] for name, own in probes[:40]}).summary()
    assert summary["rank1"] >= 0.95 and summary["named_rightly"] >= 0.8
    assert summary["strangers_accepted"] <= 0.05


def test_yale_uncropped():
    recognizer = FaceRecognizer().enroll(yale_files(enrolled=True))
    assert evaluate(recognizer, yale_files(enrolled=False)).summary()["rank1"] >= 0.97


def test_a_pgm_with_converted_line_endings_is_damaged():
    assert "damaged" in refusal("faces", "inspect", DATA / "damaged/line_endings_converted.pgm")


def test_kinect_depth_images_are_not_taken_for_photos():
    assert {source.photo for source in Finder().sources(DATA / "rap3df")} == {None}
