"""Padding, filled surface and a doubtful scale are no evidence for a match."""

import numpy as np
import pytest

from hybridcc import load
from hybridcc.faces import FaceRecognizer, find_faces, locate
from hybridcc.faces.gallery import Faces, Gallery, Template
from hybridcc.faces.matching.scoring import Scorer
from hybridcc.faces.photos import frame
from hybridcc.faces.photos.synthetic import View
from hybridcc.faces.photos.whitening import learn_photo_extractor
from hybridcc.faces.scans import grid
from hybridcc.faces.scans.anatomy import generic_depth
from hybridcc.faces.scans.doubt import resized
from hybridcc.faces.scans.synthetic import synthetic_face, synthetic_scan
from support import photo

FEATURES = ["range", "normals"]


def scan(person, seed=0):
    return synthetic_scan(synthetic_face(person), np.random.default_rng([seed, person]))


def named(recognizer, *templates):
    best, scores = recognizer._trained.match(Faces.of(templates))
    pairs = zip(best, scores, strict=True)
    return [recognizer.people_[b] if own[b] >= recognizer.threshold_ else None for b, own in pairs]


def test_a_frame_marks_what_lies_beyond_the_picture():
    (close_up,) = find_faces(photo(0, 0, 0, View(200, y=5, shape=(150, 240))))
    real = frame.real_pixels(close_up.marked)
    assert (real[:5].max(), real[30:60].min()) == (0, 1)
    assert close_up.pixels.min() >= 0
    assert frame.real_pixels(
        find_faces(photo(0, 0, 0, View(250, shape=(150, 120))))[0].marked
    ).all()


def test_shared_padding_makes_nobody_alike():
    def pixels(person):
        return find_faces(photo(person, 0, 0))[0].pixels

    def padded(person, filler):
        rows = frame.Y > 0
        return frame.marked(np.where(rows, pixels(person), pixels(filler)), rows)

    templates = [Template(None, padded(0, 50)), *(Template(None, pixels(p)) for p in range(1, 6))]
    gallery = Gallery.of((str(person), template) for person, template in enumerate(templates))
    extractor, scorer = learn_photo_extractor(gallery, Gallery(), (), 0)

    def scores(filler):
        probes = Faces.of([Template(None, padded(person, filler)) for person in range(10, 16)])
        return scorer.scores(extractor(probes)).mean(axis=0)

    # The padding is once that of the first person's photo, and once the second person's face.
    for filler in 50, 1:
        np.testing.assert_allclose(scores(filler), scores(51), atol=0.02)


def test_filled_surface_is_no_evidence_in_a_probe_or_in_the_gallery(tmp_path):
    hole, generic = grid.Y > 5, generic_depth(grid.X, grid.Y).astype("f4")
    depth = np.where(hole, generic, locate(scan(0)).depth)
    others = [(f"p{i}", Template(locate(scan(i)).depth)) for i in range(1, 20)]
    for filled, answers in (None, ["p0", None]), (hole, [None, None]):
        gallery = Gallery.of([("p0", Template(depth, None, filled)), *others])
        FaceRecognizer("nearest", FEATURES).add(gallery, Gallery()).save(
            tmp_path / "faces.hcc", force=True
        )
        opened = load(tmp_path / "faces.hcc")
        assert named(opened, Template(depth), Template(depth, None, hole)) == answers
        assert named(opened.retrain(), Template(depth), Template(depth, None, hole)) == answers


def test_embedded_strangers_with_the_same_hole_are_not_alike():
    def holed(person):
        depth = np.where(grid.Y > 5, generic_depth(grid.X, grid.Y), locate(scan(person)).depth)
        return Template(depth.astype("f4"), None, grid.Y > 5)

    recognizer = FaceRecognizer().add(Gallery.of([("p0", holed(0))]), Gallery())
    assert named(recognizer, *map(holed, range(1, 16))) == [None] * 15


@pytest.fixture(scope="module")
def by_features(scans):
    return FaceRecognizer("nearest", FEATURES).add(load(scans / "faces.hcc").gallery_, Gallery())


def test_a_mirrored_half_counts_for_less_than_a_seen_one(by_features):
    face = locate(scan(3))
    templates = [Template(face.depth, None, filled) for filled in (None, grid.X < -8)]
    whole, half = by_features._trained.match(Faces.of(templates))[1][:, 3]
    assert whole > half + 0.1


def test_a_face_of_the_wrong_size_does_not_go_to_the_smallest_person():
    # The first axis is size, and the first person is much smaller than the rest.
    people, strangers = np.random.default_rng(0).normal(size=(2, 40, 30))
    step = 20 * np.eye(30)[0]
    people[0] -= 0.6 * step
    scorer = Scorer(people, 8.0, 0.21)
    threshold = scorer.threshold(people, np.arange(40), 0.01)

    def accepted(probes, *steps):
        scores = scorer.scores(probes, resized=[probes + change for change in steps])
        return (scores.max(axis=1) >= threshold).mean()

    assert accepted(strangers - step) > 0.9
    assert accepted(strangers - step, step, -step) == 0
    assert accepted(people + 0.3 * strangers, step, -step) == 1


def test_resizing_a_map_is_like_resizing_its_scan(by_features):
    extractor, points = by_features._trained.plain.extractor, scan(0)
    true, small = (locate(points * factor, "mm").depth[None] for factor in (1, 0.8))
    before, after = (
        extractor.of_maps(m) - extractor.of_maps(true) for m in (small, resized(small, 1.25))
    )
    assert np.linalg.norm(after) < 0.5 * np.linalg.norm(before)


def test_a_guessed_scale_lowers_the_score_and_a_given_one_does_not(scans):
    recognizer, points = load(scans / "faces.hcc"), scan(3, 1) * 4
    (guessed,) = recognizer.identify(points)
    recognizer.units = locate(points).mm_per_unit
    (given,) = recognizer.identify(points)
    assert given.identity == guessed.best_match == "synthetic-003"
    assert guessed.score < given.score - 0.2
