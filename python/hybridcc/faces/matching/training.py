"""From a gallery to all that recognition needs. Nothing carries over from an earlier gallery."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from hybridcc.arrays import Doubles
from hybridcc.faces.embedding.embedder import Embedder
from hybridcc.faces.gallery import Gallery
from hybridcc.faces.matching.embedded import EmbeddedExtractor
from hybridcc.faces.matching.extractor import Learned, in_chunks
from hybridcc.faces.matching.fusion import ShapeExtractor, fuse
from hybridcc.faces.matching.likeness import Likeness
from hybridcc.faces.matching.matcher import Matcher, Trained
from hybridcc.faces.matching.pretrained import PretrainedExtractor
from hybridcc.faces.photos.pretrained import Pretrained
from hybridcc.parallel import Workers, one_blas_thread


class MatcherConfig(NamedTuple):
    """Scans without an `embedder`, and photos without a `pretrained` one, have the `features`."""

    embedder: Embedder | None
    pretrained: Pretrained | None
    features: Sequence[str]
    reduction: str
    far: float
    model: str
    seed: int


def _matchers(
    gallery: Gallery, background: Gallery, config: MatcherConfig
) -> list[tuple[Matcher, Doubles | None]]:
    """The plain one and any fused one, each with the linear model that a cascade would grow from.

    An embedder is a network already, and one that no new person makes grow again.
    """
    embedder, pretrained, features, reduction, far, _, seed = config

    def by_distance(learned: Learned) -> tuple[Matcher, Doubles | None]:
        extractor, scorer = learned
        threshold = scorer.threshold(in_chunks(extractor, gallery.faces), gallery.owners, far)
        start = None if embedder or pretrained else scorer.linear_model()
        return Matcher(extractor, scorer, threshold, None), start

    def texture() -> Learned:
        if pretrained:
            return PretrainedExtractor.learn(pretrained, gallery)
        from hybridcc.faces.photos.whitening import learn_photo_extractor  # It needs SciPy.

        return learn_photo_extractor(gallery, background, features, seed)

    if gallery.faces.modality == "photos":
        return [by_distance(texture())]
    plain: tuple[Matcher, Doubles | None]
    if embedder:
        extractor = EmbeddedExtractor.learn(embedder, gallery, background)
        likeness = Likeness(extractor.pooled(gallery.faces, gallery.owners))
        shape = Learned(extractor, likeness.by_distance())
        plain = Matcher(extractor, likeness, likeness.threshold(far), None), None
    else:
        from hybridcc.faces.scans.whitening import learn_scan_extractor  # It needs scikit-learn.

        plain = by_distance(
            shape := learn_scan_extractor(gallery, background, features, reduction, seed)
        )
    return (
        [plain, by_distance(fuse(shape, texture()))] if gallery.faces.have_photos.all() else [plain]
    )


def train(
    workers: Workers,
    gallery: Gallery,
    background: Gallery,
    config: MatcherConfig,
    placement: dict[str, Any],
) -> Trained:
    """A collective call. BLAS may round differently on other nodes, so rank 0's results stand.

    `placement` has the `comm` and `n_threads` of any network.
    """
    found = []
    with workers.comm.together(), one_blas_thread():
        if workers.comm.rank == 0:
            found = _matchers(gallery, background, config)
    matchers = []
    for matcher, start in workers.comm.broadcast(found):
        learns = start is not None if config.model == "cascade" else config.model != "nearest"
        if learns and len(gallery.people) > 1:
            from hybridcc.faces.matching.fitting import fit_classifier  # It needs scikit-learn.

            photos = not isinstance(matcher.extractor, ShapeExtractor)
            classifier = fit_classifier(
                workers.comm,
                config.model,
                placement,
                gallery,
                matcher.extractor,
                start,
                photos,
                config.seed,
            )
            matcher = replace(matcher, classifier=classifier)
        matchers.append(matcher)
    return Trained(matchers[0], matchers[1] if len(matchers) > 1 else None)
