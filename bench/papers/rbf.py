"""The RBF network with point-symmetry distance."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bench.datasets import orl_images, orl_splits
from bench.papers.page import percent, prose, table, verdict
from hybridcc import RBFClassifier
from hybridcc.arrays import Array

IMAGES = (1, 3, 5)
PUBLISHED, PUBLISHED_ACCEPTED = np.array([[76.06, 92.61, 97.20], [99.34, 99.80, 99.93]]) / 100


def _rates(images: Array, per_person: int, **parameters: Any) -> tuple[float, float, float]:
    """Right among all probes, right among the accepted, and rejected."""
    right, accepted = [], []
    for split in orl_splits(per_person, images):
        model = RBFClassifier(**parameters).fit(split.X, split.y)
        right += list(model.predict(split.X_test) == split.y_test)
        accepted += list(~model.rejects(split.X_test))
    return float(np.mean(right)), np.array(right)[accepted].mean(), 1 - float(np.mean(accepted))


def section(orl: Path, axes: Axes) -> Iterator[str]:
    images = orl_images(orl, (16, 16))
    right, accepted, rejected = np.transpose([_rates(images, n) for n in IMAGES])
    fewer = {
        distance: [
            _rates(images, n, centres_per_class=n // 2 + 1, distance=distance)[0] for n in IMAGES
        ]
        for distance in ("symmetry", "euclidean")
    }
    yield "## RBF network with point-symmetry distance"
    yield prose("""Applied Soft Computing 7(1), 2007, doi:10.1016/j.asoc.2005.02.004. ORL at 16 × 16
    pixels; means of ten random splits.""")
    yield table(
        ["training images a person", *IMAGES],
        ["published", *map(percent, PUBLISHED)],
        ["ours, a centre on each image", *map(percent, right, [0, *(PUBLISHED[1:] - 0.01)])],
        ["ours, 1 / 2 / 3 centres a person, symmetry", *map(percent, fewer["symmetry"])],
        ["the same, Euclidean", *map(percent, fewer["euclidean"])],
        ["published, among accepted probes", *map(percent, PUBLISHED_ACCEPTED)],
        ["ours, among accepted probes", *(percent(share, 0.993) for share in accepted)],
        ["ours, share rejected", *(percent(share, digits=1) for share in rejected)],
    )
    gain = np.mean(np.subtract(fewer["symmetry"], fewer["euclidean"])[1:])
    yield prose(f"""{verdict("one image gives 76%", right[0] > PUBLISHED[0] - 0.01)}
    {verdict("symmetry finds better centres", gain > 0.002)} With three and five images it differs
    from Euclidean distance by {100 * gain:+.2f} points. With a centre on each image, the two are
    the same network.""")
    yield prose("""Only the paper's abstract and introduction were at hand, so these are our
    choices. Pixels are averaged down and standardised. Each person is clustered alone, starting
    from the image nearest their mean and then from the farthest. Euclidean k-means comes first,
    and symmetry then decides among the eight nearest centres. All Gaussians have one width. The
    outputs come from ridge regression, with the penalty chosen by leaving one image out. A probe is
    rejected if the best output leads by less than 0.5; the paper does not give its share.""")

    axes.plot(IMAGES, 100 * PUBLISHED, "ko--", label="published")
    axes.plot(IMAGES, 100 * right, "o-", label="ours, a centre on each image")
    for distance, shares in fewer.items():
        axes.plot(
            IMAGES,
            100 * np.array(shares),
            ".:" if distance == "euclidean" else ".-",
            label=f"1 / 2 / 3 centres, {distance}",
        )
    axes.set(title="RBF on ORL", xlabel="training images a person", ylabel="% right", xticks=IMAGES)
