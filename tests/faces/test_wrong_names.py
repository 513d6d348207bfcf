"""Padding, filled surface and a doubtful scale are no evidence for a match."""

import numpy as np
import pytest

from hybridcc import load
from hybridcc.faces import FaceRecognizer, find_faces, locate
from hybridcc.faces.gallery import Faces, Gallery, Look
from hybridcc.faces.photos import frame
from hybridcc.faces.photos.space import PhotoSpace
from hybridcc.faces.photos.synthetic import View
from hybridcc.faces.scans import grid
from hybridcc.faces.scans.anatomy import generic_depth
from hybridcc.faces.scans.synthetic import synthetic_face, synthetic_scan
from support import photo


def scan(person, seed=0):
    return synthetic_scan(synthetic_face(person), np.random.default_rng([seed, person]))


def named(recognizer, *looks):
    best, scores = recognizer._trained.judge(Faces.of(looks))
    pairs = zip(best, scores, strict=True)
    return [recognizer.people_[b] if own[b] >= recognizer.threshold_ else None for b, own in pairs]


def test_a_frame_marks_what_lies_beyond_the_picture():
    (close_up,) = find_faces(photo(0, 0, 0, View(200, y=5, shape=(150, 240))))
    real = frame.real_pixels(close_up.marked)
    assert (real[:5].max(), real[30:60].min()) == (0, 1)
    assert close_up.pixels.min() >= 0
    shares = frame.real_pixels(find_faces(photo(0, 0))[0].reframed()).mean(axis=(1, 2))
    assert shares.max() == 1
    assert shares.min() == pytest.approx(1 / 1.4**2, abs=0.03)


def test_shared_padding_makes_nobody_alike():
    def pixels(person):
        return find_faces(photo(person, 0, 0))[0].pixels

    def padded(person, filler):
        rows = frame.Y > 0
        return frame.marked(np.where(rows, pixels(person), pixels(filler)), rows)

    looks = [Look(None, padded(0, 50)), *(Look(None, pixels(p)) for p in range(1, 6))]
    gallery = Gallery.of((str(person), look) for person, look in enumerate(looks))
    space, evidence = PhotoSpace.learn(gallery, Gallery(), (), "pca", 0)

    def scores(filler):
        probes = Faces.of([Look(None, padded(person, filler)) for person in range(10, 16)])
        return evidence.scores(space(probes)).mean(axis=0)

    # The padding is once that of the first person's photo, and once the second person's face.
    for filler in 50, 1:
        np.testing.assert_allclose(scores(filler), scores(51), atol=0.02)


def test_filled_surface_is_no_evidence_in_a_probe_or_in_the_gallery(tmp_path):
    hole, generic = grid.Y > 5, generic_depth(grid.X, grid.Y).astype("f4")
    depth = np.where(hole, generic, locate(scan(0)).depth)
    others = [(f"p{i}", Look(locate(scan(i)).depth)) for i in range(1, 20)]
    for filled, answers in (None, ["p0", None]), (hole, [None, None]):
        gallery = Gallery.of([("p0", Look(depth, None, filled)), *others])
        FaceRecognizer("nearest").add(gallery, Gallery()).save(tmp_path / "faces.hcc", force=True)
        opened = load(tmp_path / "faces.hcc")
        assert named(opened, Look(depth), Look(depth, None, hole)) == answers
        assert named(opened.retrain(), Look(depth), Look(depth, None, hole)) == answers


def test_a_mirrored_half_counts_for_less_than_a_seen_one(scans):
    recognizer, face = load(scans / "faces.hcc"), locate(scan(3))
    looks = [Look(face.depth, None, filled) for filled in (None, grid.X < -8)]
    whole, half = recognizer._trained.judge(Faces.of(looks))[1][:, 3]
    assert whole > half + 0.1


def test_a_scan_of_the_wrong_size_is_nobody_else():
    # Somebody with a small or a large face is the nearest to every scan of the wrong size.
    sizes = [0.9, 1.1] + [1] * 18
    recognizer = FaceRecognizer("nearest").enroll({p: scan(p) * s for p, s in enumerate(sizes)})
    for factor in 0.72, 0.8, 1.25, 1.4:
        matches = recognizer.identify([scan(person, 1) * factor for person in range(14, 26)])
        assert all(match.identity in (None, str(p)) for p, match in enumerate(matches, 14))


def test_a_guessed_scale_lowers_the_score_and_a_given_one_does_not(scans):
    recognizer, points = load(scans / "faces.hcc"), scan(3) * 4
    (guessed,) = recognizer.identify(points)
    recognizer.units = locate(points).mm_per_unit
    (given,) = recognizer.identify(points)
    assert given.identity == guessed.best_match == "synthetic-003"
    assert guessed.score < given.score - 0.2
