"""The command faces inspect."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from hybridcc.cli.faces import PRIVATE
from hybridcc.cli.job import Job
from hybridcc.faces import Embedder, NoFaceError, find_faces, locate
from hybridcc.faces.photos.reading import read_photo
from hybridcc.faces.reader import Reader
from hybridcc.faces.scans.face import MESH, mesh_format
from hybridcc.faces.sources import Finder


def inspect(
    job: Job, file: Path, as_json: bool, plot: Path | None, mesh: Path | None, given: dict[str, Any]
) -> None:
    outputs = []
    if plot:
        from hybridcc.plots import files as plots

        outputs.append(plots.output(plot))
    if mesh:
        mesh_format(mesh)
        outputs.append((mesh, MESH))
    job.check_outputs(outputs, [file])
    reader = Reader("scans", given.get("units"), given.get("intrinsics"))
    is_photo = Finder(has_camera=reader.intrinsics is not None).kind(file) == "photo"
    if is_photo and mesh:
        raise ValueError(f"{file}: this is a photo, and --mesh needs a scan")
    with job.comm.together():
        try:
            if job.speaks:
                facts, lines = _photo(file, plot) if is_photo else _scan(reader, file, plot, mesh)
                job.result(json.dumps(facts) if as_json else "\n".join(lines))
        except NoFaceError as error:
            raise ValueError(f"{file}: {error}") from error


def _photo(file: Path, plot: Path | None) -> tuple[dict[str, Any], list[str]]:
    faces = find_faces(file)
    if plot:
        from hybridcc.faces.pictures import draw_photo
        from hybridcc.plots import files as plots

        plots.save(draw_photo(read_photo(file), faces, file.name), plot, PRIVATE)
    line = "face {}: left {}, top {}, right {}, bottom {}, turned {:.0f}°"
    lines = [line.format(number, *face.box, face.roll_deg) for number, face in enumerate(faces, 1)]
    return {"faces": [{"box": face.box, "roll_deg": face.roll_deg} for face in faces]}, lines


def _scan(
    reader: Reader, file: Path, plot: Path | None, mesh: Path | None
) -> tuple[dict[str, Any], list[str]]:
    face = locate(points := reader.points(file), reader.units)
    if plot:
        from hybridcc.faces.pictures import draw_scan
        from hybridcc.plots import files as plots

        plots.save(draw_scan(points, face, file.name), plot, PRIVATE)
    if mesh:
        face.export(mesh, force=True)  # The command has checked its outputs.
    facts = {name: face.to_scan(point).tolist() for name, point in face.landmarks.items()}
    facts |= {"symmetry_normal": face.axes[0].tolist(), "up": face.axes[1].tolist()}
    lines = [f"{name:<17}{' '.join(f'{v:11.6g}' for v in value)}" for name, value in facts.items()]
    vector = Embedder.built_in().embed(face.depth[None], face.seen[None])
    numbers = {"mm_per_unit": face.mm_per_unit, "quality": round(float(np.linalg.norm(vector)), 3)}
    return facts | numbers, lines + [f"{name:<17}{value:11.6g}" for name, value in numbers.items()]
