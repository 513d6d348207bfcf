"""A face database as the contents of a model file. See docs/file-format.md."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from hybridcc.arrays import Array
from hybridcc.faces.classifier import FaceClassifier
from hybridcc.faces.fusion import FusedSpace
from hybridcc.faces.gallery import Faces, Gallery
from hybridcc.faces.photos.space import PhotoSpace
from hybridcc.faces.scans.space import ScanSpace
from hybridcc.faces.scoring import Scorer
from hybridcc.faces.training import Matcher, Trained
from hybridcc.io.archive import Contents, revision, under, within, write_archive
from hybridcc.io.lock import locked
from hybridcc.io.outputs import DATABASE, check_outputs
from hybridcc.parallel import Communicator

_SPACES: dict[str, Any] = {"scans": ScanSpace, "photos": PhotoSpace, "fused": FusedSpace}


@contextmanager
def changing(path: Path, comm: Communicator) -> Iterator[None]:
    """Keep other writers of this database waiting. A collective call; rank 0 holds the lock."""
    with ExitStack() as stack:
        with comm.together():
            if comm.rank == 0:
                stack.enter_context(locked(path))
        yield


def write(path: Path, contents: Contents, last_seen: bytes | None, force: bool) -> bytes:
    """Replace the file unless it has changed since revision `last_seen`. Returns the new one."""
    with locked(path):
        check_outputs([(path, DATABASE)], force=force)
        if last_seen and not force and revision(path) not in (last_seen, b""):
            raise ValueError(
                f"{path}: another program has changed this database since it was read, and saving "
                "would undo that; load it again, or change it within FaceRecognizer.editing(path)"
            )
        write_archive(path, contents, mode=0o600, force=force)
        return revision(path)


def pack(
    parameters: dict[str, Any], gallery: Gallery, background: Gallery, trained: Trained | None
) -> Contents:
    metadata: dict[str, Any] = {"kind": "FaceRecognizer", "parameters": parameters, "judges": {}}
    arrays: dict[str, Array] = {}
    for name, part in ("gallery", gallery), ("background", background):
        arrays |= under(
            name, {"names": part.names, "maps": part.faces.maps, "photos": part.faces.photos}
        )
        if part.faces.filled is not None:
            arrays[f"filled/{name}"] = part.faces.filled.astype(np.uint8)
    matchers = {gallery.faces.modality: trained.plain, "fused": trained.fused} if trained else {}
    for name, matcher in matchers.items():
        if matcher is not None:
            metadata["judges"][name], own = _pack_matcher(matcher)
            arrays |= under(name, own)
    return Contents(metadata, arrays)


def _pack_matcher(matcher: Matcher) -> Contents:
    metadata: dict[str, Any] = {
        "threshold": matcher.threshold,
        "usual_distance": matcher.scorer.usual_distance,
        "spread": matcher.scorer.spread,
    }
    arrays = matcher.space.arrays() | {"centres": matcher.scorer.centres}
    if np.any(matcher.scorer.variances):
        arrays["variances"] = np.asarray(matcher.scorer.variances)
    if matcher.classifier is not None:
        metadata["classifier"], more = matcher.classifier.to_contents()
        arrays |= more
    return Contents(metadata, arrays)


def unpack(contents: Contents) -> tuple[Gallery, Gallery, Trained | None]:
    metadata, arrays = contents
    gallery, background = (
        _gallery(arrays.get(f"filled/{part}"), **within(part, arrays))
        for part in ("gallery", "background")
    )
    if any(
        a.dtype.kind not in "fiu" or not np.isfinite(a).all()
        for name, a in arrays.items()
        if not name.endswith("/names")
    ):
        raise ValueError("an array does not hold finite numbers")
    if not gallery.people:
        return gallery, background, None
    matchers = {
        name: _unpack_matcher(_SPACES[name], own, within(name, arrays), gallery)
        for name, own in metadata["judges"].items()
    }
    return gallery, background, Trained(matchers[gallery.faces.modality], matchers.get("fused"))


def _gallery(filled: Array | None, names: Array, maps: Array, photos: Array) -> Gallery:
    if names.shape != (len(maps),) or names.dtype.kind != "U":
        raise ValueError("the faces do not match the names")
    return Gallery(names, Faces(maps, photos, None if filled is None else filled.astype(bool)))


def _unpack_matcher(
    kind: Any, metadata: dict[str, Any], arrays: dict[str, Array], gallery: Gallery
) -> Matcher:
    classifier = None
    if "classifier" in metadata:
        classifier = FaceClassifier.from_contents(Contents(metadata["classifier"], arrays))
    space, centres = kind.from_arrays(arrays), arrays["centres"]
    if centres.shape != (len(gallery.people), np.size(space(gallery.faces[:1]))):
        raise ValueError("the centres do not match the people")
    variances = arrays.get("variances", np.zeros(len(centres)))
    if variances.shape != (len(centres),):
        raise ValueError("the variances do not match the people")
    scorer = Scorer(
        centres, float(metadata["usual_distance"]), float(metadata["spread"]), variances
    )
    return Matcher(space, scorer, float(metadata["threshold"]), classifier)
