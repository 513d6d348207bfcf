"""A recogniser's state as the contents of a model file. See docs/file-format.md."""

from typing import Any, NamedTuple

import numpy as np

from hybridcc.arrays import Array
from hybridcc.faces.embedding.embedder import Embedder
from hybridcc.faces.gallery import Faces, Gallery
from hybridcc.faces.matching.classifier import FaceClassifier
from hybridcc.faces.matching.embedded import EmbeddedExtractor
from hybridcc.faces.matching.extractor import Extractor
from hybridcc.faces.matching.fusion import FusedExtractor, ShapeExtractor
from hybridcc.faces.matching.likeness import Likeness
from hybridcc.faces.matching.matcher import Matcher, Trained
from hybridcc.faces.matching.pretrained import PretrainedExtractor
from hybridcc.faces.matching.scoring import Scorer
from hybridcc.faces.photos.dlib_embedder import DlibEmbedder
from hybridcc.faces.photos.extractor import PhotoExtractor
from hybridcc.faces.photos.finding import realigned
from hybridcc.faces.photos.pretrained import PhotoEmbedder, Pretrained, absent
from hybridcc.faces.scans.descriptors import DESCRIPTORS
from hybridcc.faces.scans.extractor import ScanExtractor
from hybridcc.io.archive import Contents, checked, under, within


class Stored(NamedTuple):
    parameters: dict[str, Any]
    embedder: Embedder | None  # Unless it is the built-in one.
    pretrained: Pretrained | None
    gallery: Gallery
    background: Gallery
    trained: Trained | None  # None if nobody is enrolled, or the faces must be embedded anew.


def pack(stored: Stored) -> Contents:
    parameters, embedder, pretrained, gallery, background, trained = stored
    metadata: dict[str, Any] = {"kind": "FaceRecognizer", "parameters": parameters, "judges": {}}
    arrays: dict[str, Array] = {}
    for name, part in ("gallery", gallery), ("background", background):
        faces = part.faces
        arrays |= under(name, {"names": part.names, "maps": faces.maps, "photos": faces.photos})
        if faces.filled is not None:
            arrays[f"filled/{name}"] = faces.filled.astype(np.uint8)
        if faces.vectors is not None:
            arrays[f"vectors/{name}"] = faces.vectors
        if faces.photo_vectors is not None:
            arrays[f"photo_vectors/{name}"] = faces.photo_vectors
        if faces.crops is not None:
            crops = [crop or b"" for crop in faces.crops]
            arrays[f"crops/{name}"] = np.frombuffer(b"".join(crops), np.uint8)
            arrays[f"crop_bytes/{name}"] = np.array(list(map(len, crops)), np.int64)
        if faces.photos.size:
            metadata["frames"] = "eyes"
    if pretrained:
        own = pretrained.embedder
        metadata["pretrained"] = {
            "dlib_folder": str(own.folder) if isinstance(own, DlibEmbedder) else None,
            "usual_distance": pretrained.typical_distance,
            "spread": pretrained.spread,
        }
    if embedder:
        metadata["embedder"], weights = embedder.to_contents()
        arrays |= under("embedder", weights)
    if trained and trained.embedder:
        metadata["embedder_digest"] = trained.embedder.digest
    matchers = {gallery.faces.modality: trained.plain, "fused": trained.fused} if trained else {}
    for name, matcher in matchers.items():
        if matcher is not None:
            metadata["judges"][name], more = _pack_matcher(matcher)
            arrays |= under(name, more)
    return Contents(metadata, arrays)


def _pack_matcher(matcher: Matcher) -> Contents:
    scorer, metadata = matcher.scorer, dict[str, Any](threshold=matcher.threshold)
    arrays = matcher.extractor.arrays() | {"centres": scorer.centres}
    if isinstance(scorer, Scorer):
        metadata |= {"usual_distance": scorer.typical_distance, "spread": scorer.spread}
        if np.any(scorer.variances):
            arrays["variances"] = np.asarray(scorer.variances)
    if matcher.classifier is not None:
        metadata["classifier"], more = matcher.classifier.to_contents()
        arrays |= more
    return Contents(metadata, arrays)


def unpack(contents: Contents) -> Stored:
    metadata, arrays = contents
    if any(
        a.dtype.kind not in "fiu" or not np.isfinite(a).all()
        for name, a in arrays.items()
        if not name.endswith("/names")
    ):
        raise ValueError("an array does not hold finite numbers")
    gallery, background = (_gallery(arrays, part) for part in ("gallery", "background"))
    own = None
    if "embedder" in metadata:
        own = Embedder.from_contents(Contents(metadata["embedder"], within("embedder", arrays)))
    pretrained = _pretrained(metadata["pretrained"], gallery) if "pretrained" in metadata else None
    stored = Stored(metadata["parameters"], own, pretrained, gallery, background, None)
    if "frames" not in metadata and gallery.faces.photos.size + background.faces.photos.size:
        return stored._replace(gallery=_realigned(gallery), background=_realigned(background))
    if not gallery.people:
        return stored

    def texture(folder: str) -> Extractor:
        if pretrained:
            return PretrainedExtractor(pretrained.typical_distance)
        return PhotoExtractor.from_arrays(within(folder, arrays))

    def matcher(name: str, extractor: Extractor) -> Matcher:
        return _unpack_matcher(extractor, metadata["judges"][name], within(name, arrays), gallery)

    if gallery.faces.modality == "photos":
        plain = matcher("photos", texture("photos"))
        return stored._replace(trained=Trained(plain, None))
    shape: ShapeExtractor
    if DESCRIPTORS.keys() & set(stored.parameters["features"]):
        shape = ScanExtractor.from_arrays(within("scans", arrays))
    elif (embedder := own or Embedder.built_in()).digest == metadata.get("embedder_digest"):
        shape = EmbeddedExtractor.from_arrays(within("scans", arrays), embedder)
    else:
        return stored
    fused = None
    if "fused" in metadata["judges"]:
        fused = matcher(
            "fused",
            FusedExtractor.from_arrays(within("fused", arrays), shape, texture("fused/texture")),
        )
    return stored._replace(trained=Trained(matcher("scans", shape), fused))


def _gallery(arrays: dict[str, Array], part: str) -> Gallery:
    names, maps, photos = (arrays[f"{part}/{name}"] for name in ("names", "maps", "photos"))
    if names.shape != (len(maps),) or names.dtype.kind != "U":
        raise ValueError("the faces do not match the names")
    filled, vectors = arrays.get(f"filled/{part}"), arrays.get(f"vectors/{part}")
    crops = None
    if (data := arrays.get(f"crops/{part}")) is not None:
        sizes = checked(arrays, f"crop_bytes/{part}", np.int64, len(names))
        crops = np.array(
            [crop.tobytes() or None for crop in np.split(data, sizes.cumsum()[:-1])], object
        )
    filled = filled if filled is None else filled > 0
    return Gallery(
        names, Faces(maps, photos, filled, vectors, crops, arrays.get(f"photo_vectors/{part}"))
    )


def saved_embedder(saved: dict[str, Any]) -> PhotoEmbedder:
    """From a manifest's "pretrained"."""
    return absent if saved["dlib_folder"] is None else DlibEmbedder(saved["dlib_folder"])


def _pretrained(saved: dict[str, Any], gallery: Gallery) -> Pretrained:
    figures = float(saved["usual_distance"]), float(saved["spread"])
    if not all(0 < figure < np.inf for figure in figures):
        raise ValueError("the embedder's calibration is out of range")
    return Pretrained(saved_embedder(saved), *figures, gallery.faces.first_embedded_photo())


def _realigned(gallery: Gallery) -> Gallery:
    """Earlier releases framed a photo by its head, and not by its eyes."""
    return Gallery.of(
        (
            name,
            template
            if template.photo is None
            else template._replace(photo=realigned(template.photo)),
        )
        for name, template in gallery.entries()
    )


def _unpack_matcher(
    extractor: Extractor, metadata: dict[str, Any], arrays: dict[str, Array], gallery: Gallery
) -> Matcher:
    classifier = None
    if "classifier" in metadata:
        classifier = FaceClassifier.from_contents(Contents(metadata["classifier"], arrays))
    centres = arrays["centres"]
    if centres.shape != (len(gallery.people), np.size(extractor(gallery.faces[:1]))):
        raise ValueError("the centres do not match the people")
    if isinstance(extractor, EmbeddedExtractor):
        return Matcher(extractor, Likeness(centres), float(metadata["threshold"]), classifier)
    variances = arrays.get("variances", np.zeros(len(centres)))
    if variances.shape != (len(centres),):
        raise ValueError("the variances do not match the people")
    typical, spread = float(metadata["usual_distance"]), float(metadata["spread"])
    scorer = Scorer(centres, typical, spread, variances)
    return Matcher(extractor, scorer, float(metadata["threshold"]), classifier)
