"""An evaluation as one self-contained HTML page."""

import base64
import io
from html import escape

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from PIL import Image
from scipy.special import ndtri

from hybridcc.arrays import Array
from hybridcc.faces.evaluation import Evaluation, headline_figures
from hybridcc.faces.gallery import Gallery
from hybridcc.faces.pictures import thumbnail

_MOST_MISTAKES = 6
_MOST_FAILURES = 50
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem;
       color: #222; background: #fff }
img { max-width: 100% }
td { padding: .15rem 1.5rem .15rem 0; border-bottom: 1px solid #ddd; overflow-wrap: anywhere }
.cases { display: grid; grid-template-columns: repeat(auto-fill, minmax(18rem, 1fr)); gap: 1rem }
.case { border: 1px solid #ddd; padding: .6rem; font-size: 13px; overflow-wrap: anywhere }
.case div { display: flex; gap: .4rem }
figure { margin: 0; flex: 0 1 33%; text-align: center }
"""


def render(result: Evaluation, gallery: Gallery) -> str:
    accepted = result.best_scores >= result.threshold
    by_score = np.argsort(-result.best_scores)
    groups = {
        "Given a wrong name": by_score[(accepted & ~result.right)[by_score]],
        "Turned away, and nearest to somebody else": by_score[
            (result.known & ~accepted & ~result.right & ~result.failed)[by_score]
        ],
        "Turned away, though nearest to themselves": by_score[(result.right & ~accepted)[by_score]][
            ::-1
        ],
    }
    parts = [_table(headline_figures(result.summary())), "<h2>Curves</h2>", _curves(result)]
    parts.append("<h2>The worst mistakes</h2>")
    if gallery.faces.modality == "scans":
        parts.append("<p>Blue marks what a scan did not show.</p>")
    for title, rows in groups.items():
        cases = "".join(_case(result, gallery, row) for row in rows[:_MOST_MISTAKES])
        parts.append(f'<h3>{title}: {len(rows)}</h3><div class="cases">{cases}</div>')
    failures = [(m.file, m.reason or "") for m in result.matches if m.status == "failed"]
    parts += [f"<h3>Failed: {len(failures)}</h3>", _table(failures[:_MOST_FAILURES])]
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>Face recognition report</title><style>{_STYLE}</style>"
        "<h1>Face recognition report</h1>"
        "<p>A failed file of an enrolled person counts as an error. "
        f"The threshold is {result.threshold:.3f}. The faces on this page are biometric data."
        f"</p>{''.join(parts)}</html>"
    )


def _table(rows: list[tuple[str, str]]) -> str:
    cells = "".join(f"<tr><td>{escape(a)}<td>{escape(b)}" for a, b in rows)
    return f"<table>{cells}</table>"


def _image(png: io.BytesIO, description: str) -> str:
    data = base64.b64encode(png.getvalue()).decode()
    return f'<img alt="{escape(description)}" src="data:image/png;base64,{data}">'


def _case(result: Evaluation, gallery: Gallery, row: int) -> str:
    match, reading, subject = result.matches[row], result.readings[row], result.subjects[row]
    assert reading is not None

    def enrolled(name: str | None) -> Array:
        return thumbnail(gallery.faces[gallery.names == name].templates()[0])

    probe = thumbnail(reading.template, reading.face.seen if reading.face else None)
    pictures = {"probe" if result.known[row] else "stranger": probe}
    if result.known[row]:
        pictures[f"is {subject}"] = enrolled(subject)
    if not result.right[row]:
        pictures[f"nearest: {match.best_match}"] = enrolled(match.best_match)
    figures = ""
    for caption, pixels in pictures.items():
        Image.fromarray(pixels).save(png := io.BytesIO(), "png")
        figures += (
            f"<figure>{_image(png, caption)}<figcaption>{escape(caption)}</figcaption></figure>"
        )
    return (
        f'<div class="case"><div>{figures}</div>{escape(match.file)}, score {match.score:.3f}</div>'
    )


def _curves(result: Evaluation) -> str:
    figure = Figure(figsize=(10, 7.5), layout="constrained")
    cmc, roc, det, open_set = figure.subplots(2, 2).ravel()
    shares = result.cmc()[:20]
    cmc.plot(np.arange(1, len(shares) + 1), shares, marker="o")
    cmc.set(title="CMC", xlabel="rank", ylabel="identified")
    cmc.xaxis.set_major_locator(MaxNLocator(integer=True))

    far, tar = result.roc()
    far, tar = np.r_[far, 1], np.r_[tar, tar[-1]]
    roc.step(far.clip(1e-5), tar, where="post")
    roc.set(
        title="ROC", xlabel="false accepts", ylabel="true accepts", xscale="log", xlim=(1e-4, 1)
    )
    ticks = np.array([1e-4, 1e-3, 0.01, 0.05, 0.2, 0.5])
    det.step(*ndtri(np.clip([far, 1 - tar], 1e-4, 0.999)), where="post")
    det.set(
        title="DET", xlabel="false accepts", ylabel="false rejects", xlim=(-3.8, 0), ylim=(-3.8, 0)
    )
    for axis in det.xaxis, det.yaxis:
        axis.set_ticks(ndtri(ticks), [f"{100 * tick:g}%" for tick in ticks])

    open_set.set(
        title="Open-set identification", xlabel="strangers accepted", ylabel="named rightly"
    )
    if (~result.known & ~result.failed).any():
        far, named = result.open_set()
        open_set.step(np.r_[far, 1].clip(1e-4), np.r_[named, named[-1]], where="post")
        open_set.set(xscale="log", xlim=(1e-3, 1))
    else:
        open_set.text(0.5, 0.5, "no strangers were given", ha="center")
    for axes in cmc, roc, open_set:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set_ylim(0, 1.02)
    cmc.set_ylim(max(0, shares[0] - 0.05), 1.003)
    for axes in figure.axes:
        axes.grid(alpha=0.3)
    figure.savefig(png := io.BytesIO(), format="png", dpi=130)
    return _image(png, "CMC, ROC, DET and open-set curves")
