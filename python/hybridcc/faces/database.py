"""A face database as the contents of a model file. See docs/file-format.md."""

from dataclasses import asdict
from typing import Any

import numpy as np

from hybridcc.faces.embedding import Embedding
from hybridcc.faces.evidence import Evidence
from hybridcc.faces.gallery import Gallery
from hybridcc.faces.training import Trained
from hybridcc.io.archive import Contents, under, within
from hybridcc.models.base import Estimator


def pack(
    parameters: dict[str, Any], gallery: Gallery, background: Gallery, trained: Trained | None
) -> Contents:
    facts = {"kind": "FaceRecognizer", "modality": "scans", "parameters": parameters}
    arrays = under("gallery", asdict(gallery)) | under("background", asdict(background))
    if trained is None:
        return Contents(facts, arrays)
    more: dict[str, Any] = {
        "threshold": trained.threshold,
        "usual_distance": trained.evidence.usual_distance,
    }
    arrays |= under("projections", trained.embedding.projections)
    arrays["centres"] = trained.evidence.centres
    if trained.classifier is not None:
        more["classifier"], weights = trained.classifier.to_contents()
        # Without timings, equal galleries give equal files.
        more["classifier"]["history"] = [e | {"seconds": 0.0} for e in trained.classifier.history_]
        arrays |= under("classifier", weights)
    return Contents(facts | more, arrays)


def unpack(contents: Contents) -> tuple[Gallery, Gallery, Trained | None]:
    facts, arrays = contents
    gallery, background = (Gallery(**within(part, arrays)) for part in ("gallery", "background"))
    if not gallery.people:
        return gallery, background, None
    classifier = None
    if "classifier" in facts:
        saved = Contents(facts["classifier"], within("classifier", arrays))
        classifier = Estimator.from_contents(saved)
    trained = Trained(
        Embedding(within("projections", arrays)),
        Evidence(arrays["centres"], float(facts["usual_distance"])),
        float(facts["threshold"]),
        classifier,
    )
    if trained.evidence.centres.shape != (
        len(gallery.people),
        np.size(trained.embedding(gallery.maps[:1])),
    ):
        raise ValueError("the centres do not match the people")
    return gallery, background, trained
