"""Measures a recogniser on labelled probes. A file that fails counts as an error."""

import logging
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hybridcc.arrays import Array, Doubles, Indices
from hybridcc.faces.decisions import Match
from hybridcc.faces.reader import Detection
from hybridcc.faces.recognizer import FaceRecognizer, closest_name
from hybridcc.faces.sources import People, person_name

log = logging.getLogger(__name__)

RATES = (0.001, 0.01, 0.1)


@dataclass(frozen=True)
class Evaluation:
    """One row for each probe. `truth` is its place in `people`, or -1 for a stranger."""

    people: list[str]
    threshold: float
    subjects: list[str]
    truth: Indices
    matches: list[Match]
    scores: Doubles  # For each person; NaN where the file failed.
    readings: list[Detection | None]

    @cached_property
    def known(self) -> Array:
        return self.truth >= 0

    @cached_property
    def failed(self) -> Array:
        return np.array([match.status == "failed" for match in self.matches])

    @cached_property
    def right(self) -> Array:
        """Whether each probe's best match is its own person."""
        pairs = zip(self.matches, self.subjects, strict=True)
        return self.known & np.array([match.best_match == subject for match, subject in pairs])

    @cached_property
    def best_scores(self) -> Doubles:
        return np.array([-np.inf if match.score is None else match.score for match in self.matches])

    @cached_property
    def _own_scores(self) -> Doubles:
        """Each known probe's score for its own person."""
        own = self.scores[np.flatnonzero(self.known), self.truth[self.known]]
        return np.where(np.isnan(own), -np.inf, own)

    @cached_property
    def _impostor_scores(self) -> Doubles:
        other = np.arange(len(self.people)) != self.truth[:, None]
        return np.sort(self.scores[other & ~self.failed[:, None]])

    def cmc(self) -> Doubles:
        """The share of known probes whose person is among the first 1, 2, … named."""
        ahead = (self.scores[self.known] > self._own_scores[:, None]).sum(axis=1)
        # The first name is the network's choice, and the others follow by score.
        ahead += ~self.right[self.known] & (self.best_scores[self.known] <= self._own_scores)
        ranks = np.where(self.right[self.known], 0, ahead)[~self.failed[self.known]]
        return np.cumsum(np.bincount(ranks, minlength=len(self.people))) / self.known.sum()

    def roc(self) -> tuple[Doubles, Doubles]:
        """False-accept and true-accept rates over all pairs of a probe and a person."""
        return _rates(self._own_scores, self._impostor_scores)

    def open_set(self) -> tuple[Doubles, Doubles]:
        """The share of strangers accepted, and of known probes named rightly, by threshold."""
        named = np.where(self.right, self.best_scores, -np.inf)[self.known]
        return _rates(named, np.sort(self.best_scores[~self.known & ~self.failed]))

    def summary(self) -> dict[str, Any]:
        accepted = self.best_scores >= self.threshold
        strangers = ~self.known & ~self.failed
        summary: dict[str, Any] = {
            "people": len(self.people),
            "probes": int(self.known.sum()),
            "strangers": int((~self.known).sum()),
            "failed": int(self.failed.sum()),
            "threshold": self.threshold,
            "rank1": float(self.right[self.known].mean()),
            "cmc": self.cmc()[:20].tolist(),
            "named_rightly": float((accepted & self.right)[self.known].mean()),
            "named_wrongly": float((accepted & ~self.right)[self.known].mean()),
            "strangers_accepted": float(accepted[strangers].mean()) if strangers.any() else None,
            "eer": None,
            "tar_at_far": None,
            "open_set_at_far": _at_rates(*self.open_set()) if strangers.any() else None,
        }
        if len(self._impostor_scores):
            far, tar = self.roc()
            summary |= {
                "eer": float(np.maximum(far, 1 - tar).min()),
                "tar_at_far": _at_rates(far, tar),
            }
        return summary


def headline_figures(summary: dict[str, Any]) -> list[tuple[str, str]]:
    counts = {"people enrolled": "people", "probes of them": "probes"}
    counts |= {"probes of strangers": "strangers", "files that failed": "failed"}
    shares = {
        "rank-1": summary["rank1"],
        "named rightly at the threshold": summary["named_rightly"],
        "named wrongly at the threshold": summary["named_wrongly"],
        "strangers accepted at the threshold": summary["strangers_accepted"],
        "equal error rate": summary["eer"],
    }
    for key, words in (
        ("tar_at_far", "true accepts at {:g}% false accepts"),
        ("open_set_at_far", "named rightly at {:g}% of strangers accepted"),
    ):
        shares |= {words.format(100 * float(far)): tar for far, tar in (summary[key] or {}).items()}
    return [(name, f"{summary[key]:,}") for name, key in counts.items()] + [
        (name, f"{share:.2%}") for name, share in shares.items() if share is not None
    ]


def _rates(genuine: Doubles, sorted_impostors: Doubles) -> tuple[Doubles, Doubles]:
    """The corners of the curve: a threshold at each genuine score, from the strictest on."""
    thresholds = np.r_[np.inf, np.unique(genuine[np.isfinite(genuine)])[::-1]]
    false = len(sorted_impostors) - np.searchsorted(sorted_impostors, thresholds)
    true = len(genuine) - np.searchsorted(np.sort(genuine), thresholds)
    return np.asarray(false / max(1, len(sorted_impostors))), np.asarray(true / len(genuine))


def _at_rates(far: Doubles, tar: Doubles) -> dict[str, float]:
    return {str(rate): float(tar[far <= rate].max()) for rate in RATES}


def evaluate(recognizer: FaceRecognizer, probes: People, strangers: Any = None) -> Evaluation:
    """`probes` is laid out like a gallery. `strangers` is any folder or list of files."""
    people, finder = recognizer.people_, recognizer.finder()
    places = {name: place for place, name in enumerate(people)}
    entries = []
    for subject, own in finder.people(probes).items():
        name = closest_name(subject, people)
        if name is None:
            log.warning("%r is not enrolled, so those probes count as a stranger's", subject)
        entries += [(name or subject, places.get(name or "", -1), source) for source in own]
    if not any(place >= 0 for _, place, _ in entries):
        raise ValueError(f"{probes}: none of these probes is of an enrolled person")
    for source in finder.sources(strangers) if strangers is not None else []:
        file = Path(source.label(recognizer.gallery_.faces.modality))
        subject = person_name(file.parent.name) or "stranger"
        if subject in places:
            raise ValueError(f"{file}: {subject!r} is enrolled, and so is not a stranger")
        entries.append((subject, -1, source))
    subjects, truth, found = zip(*entries, strict=True)
    return Evaluation(
        people,
        recognizer.threshold_,
        list(subjects),
        np.array(truth),
        *recognizer.compare(found, "central"),
    )
