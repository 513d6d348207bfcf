"""Pictures of scans, photos and the faces found in them."""

from typing import Any

import numpy as np
import scipy
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import PercentFormatter

from hybridcc.arrays import Array
from hybridcc.faces.embedding.embedder import Embedder
from hybridcc.faces.gallery import Template
from hybridcc.faces.photos.portrait import Portrait
from hybridcc.faces.photos.reading import Photo
from hybridcc.faces.scans import grid
from hybridcc.faces.scans.anatomy import bump
from hybridcc.faces.scans.descriptors import CURVES
from hybridcc.faces.scans.face import Face

_ZOOM = 3
_MOST_SHOWN = 5


def thumbnail(template: Template, seen: Array | None = None) -> Array:
    if template.depth is not None:
        return _relief(template.depth, seen)
    assert template.photo is not None
    photo = np.abs(template.photo)
    grey = (scipy.ndimage.zoom(photo, 2, order=3) / photo.max()).clip(0, 1)
    return (255 * grey).astype(np.uint8)


def draw_photo(photo: Photo, faces: list[Portrait], title: str) -> Figure:
    (picture, _, scale), shown = photo, faces[:_MOST_SHOWN]
    figure = Figure(figsize=(7 + 2 * len(shown), 5), layout="constrained")
    more = f": the first {len(shown)} of {len(faces)} faces" * (len(faces) > len(shown))
    figure.suptitle(title + more, parse_math=False)
    whole, *frames = figure.subplots(1, 1 + len(shown), width_ratios=[3.5] + [1] * len(shown))
    whole.imshow(picture, cmap="gray", extent=(0, scale * picture.width, scale * picture.height, 0))
    for number, face in enumerate(faces, 1):
        left, top, right, bottom = face.box
        style: dict[str, Any] = {"angle": face.roll_deg, "rotation_point": "center", "linewidth": 2}
        whole.add_patch(
            Rectangle((left, top), right - left, bottom - top, fill=False, color="C1", **style)
        )
        whole.annotate(
            str(number),
            (max(left, 0), max(top, 0)),
            (4, -14),
            textcoords="offset points",
            color="C1",
            weight="bold",
            bbox={"facecolor": "white", "edgecolor": "none", "pad": 1},
        )
    for number, (axes, face) in enumerate(zip(frames, shown, strict=True), 1):
        axes.imshow(face.pixels, cmap="gray")
        axes.set(title=f"Face {number}", xticks=[], yticks=[])
    return figure


def draw_embedder(embedder: Embedder, title: str) -> Figure:
    figure = Figure(figsize=(11, 4.6), layout="constrained")
    figure.suptitle(f"{title}: {embedder.summary()}", parse_math=False)
    face, curve = figure.subplots(1, 2, width_ratios=[1, 2])
    # Each patch in turn is raised by a millimetre.
    mean, places = embedder.network.mean, (grid.X[1::2, 1::2], grid.Y[1::2, 1::2])
    bumps = bump(grid.X, grid.Y, places[0].reshape(-1, 1, 1), places[1].reshape(-1, 1, 1), 5, 5)
    moves = np.linalg.norm(embedder.embed(mean + bumps) - embedder.embed(mean[None]), axis=1)
    extent = (grid.XS[0], grid.XS[-1], grid.YS[0], grid.YS[-1])
    shown = face.imshow(moves.reshape(places[0].shape), origin="lower", extent=extent, vmin=0)
    face.contour(
        grid.X,
        grid.Y,
        mean,
        np.arange(-60, 1, 6),
        colors="white",
        linewidths=0.5,
        linestyles="solid",
    )
    figure.colorbar(shown, ax=face, label="the vector's move for 1 mm")
    face.set(title="Where it looks", xlabel="mm")

    rounds = embedder.history
    names = [f"block {r['round']}" + "\n(discarded)" * (not r["kept"]) for r in rounds[1:]]
    bars = curve.bar(
        ["start" if rounds[0]["units"] else "linear start", *names],
        [r["score"] for r in rounds],
        0.5,
        color="C0",
    )
    curve.bar_label(bars, [f"{r['score']:.1%}\nloss {r['loss']:.2f}" for r in rounds])
    curve.set(title="Held-out pairs of scans that beat all strangers", ylim=(0, 1.15))
    curve.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def _relief(depth: Array, seen: Array | None = None) -> Array:
    """A depth map lit from the upper left, as RGB bytes. What the scan did not show is blue."""
    up, across = np.gradient(scipy.ndimage.zoom(depth, _ZOOM, order=3), grid.STEP_MM / _ZOOM)
    light = (0.85 + 0.35 * across - 0.4 * up) / np.sqrt(1 + up**2 + across**2)
    picture = np.dstack([0.15 + 0.85 * light.clip(0, 1)] * 3)
    if seen is not None:
        picture[scipy.ndimage.zoom(seen * 1.0, _ZOOM, order=1) < 0.5] *= [0.6, 0.8, 1]
    picture[scipy.ndimage.zoom(grid.CENTRAL * 1.0, _ZOOM, order=1) < 0.5] = 1
    return (255 * picture[::-1]).astype(np.uint8)


def draw_scan(points: Array, face: Face, title: str) -> Figure:
    figure = Figure(figsize=(14, 5), layout="constrained")
    figure.suptitle(title, parse_math=False)
    front, side, rebuilt, profile = figure.subplots(1, 4, width_ratios=[1.2, 1.2, 1, 0.8])
    posed = face.from_scan(points[:: 1 + len(points) // 60_000])
    posed = posed[np.linalg.norm(posed, axis=1) < 260]
    _draw_cloud(front, posed, face, 0, "Scan from the front")
    front.axvline(0, color="C3", linewidth=1, label="symmetry plane")
    front.legend(loc="lower right")
    _draw_cloud(side, posed, face, 2, "Scan from the side")

    extent = (grid.XS[0], grid.XS[-1], grid.YS[0], grid.YS[-1])
    rebuilt.imshow(_relief(face.depth, face.seen), extent=extent)
    for colour, curves in enumerate(CURVES.values()):
        for curve in curves:
            closed = np.vstack([curve, curve[:1]])
            rebuilt.plot(*closed.T, color=f"C{colour}", linewidth=0.8)
    rebuilt.set(title="Rebuilt face and its profiles", xlabel="mm; blue is filled in")

    profile.plot(*face.symmetry_profile[:, :0:-1].T, color="black")
    for name, (_, y, z) in face.landmarks.items():
        profile.plot(z, y, "o", color="C3")
        profile.annotate(name.replace("_", " "), (z, y), (7, -3), textcoords="offset points")
    profile.set(title="Symmetry profile", xlabel="mm", aspect="equal", xlim=(-60, 50))
    return figure


def _draw_cloud(axes: Axes, points: Array, face: Face, across: int, title: str) -> None:
    nearness = points[:, 2] if across == 0 else -points[:, 0]
    order = np.argsort(nearness)
    size = float(np.clip(20_000 / len(points), 0.5, 5))
    low = np.percentile(nearness, 25)
    axes.scatter(
        points[order, across],
        points[order, 1],
        s=size,
        c=nearness[order],
        vmin=low,
        vmax=np.percentile(nearness, 99.5),
        linewidths=0,
        rasterized=True,
    )
    marks = np.array(list(face.landmarks.values()))
    axes.plot(marks[:, across], marks[:, 1], "o", color="C3", markeredgecolor="white")
    axes.set(title=title, xlabel="mm")
    axes.set_aspect("equal", adjustable="datalim")
