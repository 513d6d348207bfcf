"""Normalised faces: alone, in batches, and with their people's names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hybridcc.arrays import Array, Floats, Indices
from hybridcc.faces.photos import frame
from hybridcc.faces.scans import grid


class Template(NamedTuple):
    """What is kept of one face: a depth map, a photo, or both."""

    depth: Floats | None = None
    photo: Floats | None = None
    filled: Array | None = None  # The nodes of the depth map that the scan did not show.
    vector: Floats | None = None  # The depth map's, once it has been embedded.
    crop: bytes | None = None  # Of the photo. See photos/crops.py.
    photo_vector: Floats | None = None  # The crop's, from a pretrained embedder.


def _none(count: int = 0) -> Floats:
    return np.empty((count, 0, 0), np.float32)


@dataclass(frozen=True)
class Faces:
    """An array that no face has is empty. A scan without a photo, among others, has zeros."""

    maps: Floats = field(default_factory=_none)
    photos: Floats = field(default_factory=_none)
    filled: Array | None = None  # For each map, as in `Template`.
    vectors: Floats | None = None  # Likewise. A face that has none yet has zeros.
    crops: Array | None = None  # Objects: bytes, or None.
    photo_vectors: Floats | None = None

    def __post_init__(self) -> None:
        for array, shape in (self.maps, grid.SHAPE), (self.photos, frame.SHAPE):
            if array.shape not in ((len(self), *shape), (len(self), 0, 0)):
                raise ValueError("the faces have the wrong shape")
        if self.filled is not None and self.filled.shape != self.maps.shape:
            raise ValueError("the filled nodes do not match the depth maps")
        for vectors in self.vectors, self.photo_vectors:
            if vectors is not None and vectors.shape[:-1] != (len(self),):
                raise ValueError("the vectors do not match the faces")

    @classmethod
    def of(cls, templates: Sequence[Template]) -> "Faces":
        if len({template.depth is None for template in templates}) > 1:
            raise ValueError("one database holds either scans or photos, and these are of both")

        def stack(arrays: list[Floats | None], shape: tuple[int, ...]) -> Floats:
            if all(array is None for array in arrays):
                return _none(len(arrays))
            return np.array([np.zeros(shape) if a is None else a for a in arrays], np.float32)

        depths, photos = (
            [template.depth for template in templates],
            [template.photo for template in templates],
        )
        filled = stack([template.filled for template in templates], grid.SHAPE) > 0

        def rows(vectors: list[Floats | None]) -> Floats | None:
            width = max((len(vector) for vector in vectors if vector is not None), default=0)
            return stack(vectors, (width,)) if width else None

        crops = [template.crop for template in templates]
        return cls(
            stack(depths, grid.SHAPE),
            stack(photos, frame.SHAPE),
            filled if filled.any() else None,
            rows([template.vector for template in templates]),
            np.array(crops, object) if any(crops) else None,
            rows([template.photo_vector for template in templates]),
        )

    def __len__(self) -> int:
        return len(self.maps)

    def __getitem__(self, chosen: Array | slice) -> "Faces":
        return replace(self, **{name: a[chosen] for name, a in vars(self).items() if a is not None})

    @property
    def modality(self) -> str:
        return "photos" if self.photos.size and not self.maps.size else "scans"

    @property
    def seen(self) -> Array:
        """The nodes of each map that the scan showed."""
        return np.ones(self.maps.shape, bool) if self.filled is None else ~self.filled

    @property
    def have_photos(self) -> Array:
        return np.asarray(self.photos.any(axis=(1, 2)))

    def first_embedded_photo(self) -> tuple[bytes, Floats] | None:
        """Its crop and its vector."""
        if self.crops is None or self.photo_vectors is None:
            return None
        first = self.photo_vectors.any(axis=1).argmax()
        return self.crops[first], self.photo_vectors[first]

    def templates(self) -> list[Template]:
        parts = zip(
            *([None] * len(self) if a is None else a for a in vars(self).values()), strict=True
        )
        return [Template(d if d.size else None, p if p.any() else None, *r) for d, p, *r in parts]


@dataclass(frozen=True)
class Gallery:
    """Sorted by name and content, so that it does not show in what order it was built."""

    names: Array = field(default_factory=lambda: np.empty(0, str))  # One for each face.
    faces: Faces = field(default_factory=Faces)

    @classmethod
    def of(cls, entries: Iterable[tuple[str, Template]]) -> "Gallery":
        """A scan that comes both with and without a photo is kept once, with it."""
        distinct: dict[tuple[str, bytes], Template] = {}
        for name, template in sorted(entries, key=lambda entry: _bytes(entry[1].photo)):
            distinct[name, _bytes(template.depth) or _bytes(template.photo)] = template
        keys = sorted(distinct)
        return cls(np.array([name for name, _ in keys], str), Faces.of([distinct[k] for k in keys]))

    def entries(self) -> list[tuple[str, Template]]:
        return list(zip(self.names.tolist(), self.faces.templates(), strict=True))

    def __add__(self, other: "Gallery") -> "Gallery":
        return Gallery.of(self.entries() + other.entries())

    def with_vectors(self, vectors: Floats | None) -> "Gallery":
        return Gallery(self.names, replace(self.faces, vectors=vectors))

    def without_photo_vectors(self) -> "Gallery":
        return Gallery(self.names, replace(self.faces, photo_vectors=None))

    def without(self, person: str) -> "Gallery":
        return Gallery.of(entry for entry in self.entries() if entry[0] != person)

    def __le__(self, other: "Gallery") -> bool:
        """Whether `other` has every one of these faces, with its photo."""
        theirs = {(name, *map(_bytes, template[:2])) for name, template in other.entries()}
        theirs |= {(name, depth, b"") for name, depth, _ in theirs}
        return all(
            (name, *map(_bytes, template[:2])) in theirs for name, template in self.entries()
        )

    @cached_property
    def people(self) -> list[str]:
        return np.unique(self.names).tolist()

    @property
    def owners(self) -> Indices:
        """Each face's place among `people`."""
        return np.unique(self.names, return_inverse=True)[1]

    def repeats(self) -> list[Faces]:
        """The faces of each person who has several."""
        _, starts, counts = np.unique(self.names, return_index=True, return_counts=True)
        return [self.faces[i : i + n] for i, n in zip(starts, counts, strict=True) if n > 1]


def _bytes(array: Floats | None) -> bytes:
    return b"" if array is None else array.tobytes()
