"""From faces that have been read to what is said about them."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from hybridcc.arrays import Doubles
from hybridcc.faces.gallery import Faces, Gallery
from hybridcc.faces.matching.embedded import embedded
from hybridcc.faces.matching.matcher import Trained
from hybridcc.faces.reader import Detection

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Match:
    """What was decided about one face. It is true only if the status is "match"."""

    file: str
    status: Literal["match", "unknown", "failed"]
    identity: str | None = None  # Only for a match.
    best_match: str | None = None  # The nearest person, match or not.
    score: float | None = None  # Higher is better.
    reason: str | None = None  # Why it failed.
    box: tuple[int, ...] | None = None  # In a photo: the left, top, right and bottom of the head.
    quality: float | None = None  # Of a scan, from 0 to 1.

    def __bool__(self) -> bool:
        return self.status == "match"


class Comparison(NamedTuple):
    matches: list[Match]
    scores: Doubles  # For each face and person; NaN where it failed.
    readings: list[Detection | None]


@dataclass(frozen=True)
class Decisions:
    trained: Trained
    people: Sequence[str]
    describe: Callable[[Faces], Faces]  # Adds any pretrained embedder's vectors.

    def of_each(self, rows: Sequence[tuple[str, Detection | str]]) -> Comparison:
        """A row is a file, and a face in it or the reason why it has none."""
        trained, scores = self.trained, np.full((len(rows), len(self.people)), np.nan)
        best, quality = np.zeros(len(rows), int), np.full(len(rows), np.nan)
        usable = {i: row for i, (_, row) in enumerate(rows) if isinstance(row, Detection)}
        for start in range(0, len(usable), 1000):
            some = list(usable)[start : start + 1000]
            faces = self.describe(Faces.of([usable[i].template for i in some]))
            if trained.embedder:
                faces = replace(faces, vectors=(vectors := embedded(trained.embedder, faces)))
                quality[some] = np.linalg.norm(vectors, axis=1)
            best[some], scores[some] = trained.match(faces)
        for i, row in usable.items():
            if row.scale_guessed:
                scores[i] -= trained.guessed_scale_cost
        matches = [
            self._decide(file, reading, best[i], scores[i, best[i]], quality[i])
            for i, (file, reading) in enumerate(rows)
        ]
        return Comparison(matches, scores, [usable.get(i) for i in range(len(rows))])

    def as_one(self, frames: Comparison) -> Match:
        """It carries the file of the frame that is most like the best match."""
        usable = {i: reading for i, reading in enumerate(frames.readings) if reading}
        if len(usable) < 2:
            return frames.matches[min(usable, default=0)]
        if len(names := sorted({match.identity or "" for match in frames.matches if match})) > 1:
            reason = f"the frames show different people, {names[0]!r} and {names[1]!r}"
            log.warning("%s", reason)
            return Match(frames.matches[0].file, "failed", reason=reason)
        scores = self.trained.match_together(Faces.of([r.template for r in usable.values()]))
        if any(reading.scale_guessed for reading in usable.values()):
            scores -= self.trained.guessed_scale_cost
        best = int(scores.argmax())
        match = frames.matches[frame := int(np.nanargmax(frames.scores[:, best]))]
        return self._decide(match.file, usable[frame], best, scores[best], match.quality)

    def question(self, new: Gallery, first: bool = False) -> None:
        """Warn of two people under one name, and of one person under two.

        The `first` faces of a database are the enrolled ones themselves.
        """
        people, noun = self.people, new.faces.modality[:-1]
        found = self.trained.match(new.faces)
        for name, best, scores in zip(new.names.tolist(), *found, strict=True):
            match = people[best] if scores[best] >= self.trained.plain.threshold else None
            if first:
                if people[best] != name:
                    log.warning("a %s of %r looks more like %r", noun, name, people[best])
            elif match not in (name, None):
                log.warning("a new %s of %r matches %r, who is already enrolled", noun, name, match)
            elif match is None and name in people:
                log.warning("%r is already enrolled, and a new %s does not match them", name, noun)

    def _decide(
        self, file: str, reading: Detection | str, best: int, score: float, quality: Any
    ) -> Match:
        if isinstance(reading, str):
            return Match(file, "failed", reason=reading)
        name, box = self.people[best], reading.portrait.box if reading.portrait else None
        known = None if np.isnan(quality) else float(quality)
        match = Match(file, "unknown", None, name, float(score), box=box, quality=known)
        accepted = score >= self.trained.plain.threshold
        return replace(match, status="match", identity=name) if accepted else match
