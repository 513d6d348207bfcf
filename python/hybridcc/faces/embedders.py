"""What `FaceRecognizer(embedder=...)` may be, and whether it is the one that a database knows."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from hybridcc.faces.embedding.embedder import Embedder
from hybridcc.faces.gallery import Faces
from hybridcc.faces.photos.dlib_embedder import DlibEmbedder
from hybridcc.faces.photos.pretrained import PhotoEmbedder, Pretrained, agrees

Given = Embedder | PhotoEmbedder | str | PathLike[str] | None


class Embedders(NamedTuple):
    """At most one is given. None means the built-in one."""

    scans: Embedder | None
    photos: PhotoEmbedder | None

    @classmethod
    def of(cls, given: Given) -> "Embedders":
        if isinstance(given, str | PathLike):
            given = DlibEmbedder(given).checked() if Path(given).is_dir() else Embedder.load(given)
        if isinstance(given, Embedder):
            return cls(given, None)
        if given is not None and not callable(given):
            raise TypeError(f"embedder must be a path, an Embedder or a callable, not {given!r}")
        return cls(None, given)


def continued(
    known: Pretrained | None, given: PhotoEmbedder | None, faces: Faces
) -> Pretrained | None:
    """`known`, with `given` as its embedder, if that gives these faces the same vectors."""
    if known is None or given is None:
        return None
    if given is known.embedder:
        return known
    if (sample := faces.first_embedded_photo()) and agrees(given, *sample):
        return replace(known, embedder=given, unconfirmed=None)
    return None
