"""A trained face network, and its file."""

from dataclasses import dataclass, field
from functools import cache, cached_property
from os import PathLike
from pathlib import Path
from typing import cast, get_type_hints

import numpy as np
from numpy.typing import ArrayLike

from hybridcc.arrays import Floats, digest
from hybridcc.cascade.growth import Round
from hybridcc.faces.embedding.network import FaceNetwork
from hybridcc.faces.embedding.penalties import completeness, typicality
from hybridcc.faces.scans import grid
from hybridcc.io.archive import Contents, assembling, read_archive, write_archive
from hybridcc.io.outputs import EMBEDDER, check_outputs
from hybridcc.parallel import one_blas_thread, single_engine
from hybridcc.wording import count

FILE = Path(__file__).parents[1] / "weights/embedder.hcc"


@dataclass(frozen=True, eq=False)
class Embedder:
    """Turns aligned 3D faces into vectors. `train_embedder` makes one.

    The cosine of two vectors says how alike the faces are. A vector's length is its scan's quality.
    """

    network: FaceNetwork = field(repr=False)
    history: list[Round] = field(repr=False)
    stop_reason: str
    simulated_people: int
    real_people: int

    def embed(self, maps: ArrayLike, seen: ArrayLike | None = None) -> Floats:
        """A row for each face, from arrays of shape (n, 64, 43): `Face.depth` and `Face.seen`."""
        depths = np.asarray(maps, np.float32)
        shown = np.ones(depths.shape, bool) if seen is None else np.asarray(seen, bool)
        if (
            depths.shape[1:] != grid.SHAPE
            or shown.shape != depths.shape
            or not np.isfinite(depths).all()
        ):
            raise ValueError(f"expected finite maps and masks of shape (n, *{grid.SHAPE})")
        with one_blas_thread():
            vectors = self.network.run(single_engine(), depths, shown)
        return vectors * (completeness(shown) * typicality(depths, shown))[:, None]

    @cached_property
    def digest(self) -> str:
        """Equal for two embedders only if their weights are."""
        return digest(*self.network.to_contents().arrays.values())[:16]

    def summary(self) -> str:
        real = f" and {count(self.real_people, 'real one')}" * bool(self.real_people)
        return (
            f"face embedder {self.digest}, with {count(len(self.network.blocks), 'block')}, from "
            f"{self.simulated_people:,} simulated people{real}"
        )

    def save(self, path: str | PathLike[str], *, force: bool = False) -> None:
        """One that has learned from real people is readable by its owner alone."""
        check_outputs([(Path(path), EMBEDDER)], force=force)
        write_archive(path, self.to_contents(), self.mode, force)

    @property
    def mode(self) -> int | None:
        return 0o600 if self.real_people else None

    def to_contents(self) -> Contents:
        own = {name: getattr(self, name) for name in _METADATA}
        return Contents.joined(Contents({"kind": "Embedder"} | own, {}), self.network.to_contents())

    @classmethod
    def from_contents(cls, contents: Contents) -> "Embedder":
        network = FaceNetwork.from_contents(contents, single_engine())
        rounds, stop_reason, simulated, real = (contents.metadata[name] for name in _METADATA)
        kinds = [
            pair for pair in get_type_hints(Round).items() if pair[0] in Round.__required_keys__
        ]
        history = [cast(Round, {key: kind(entry[key]) for key, kind in kinds}) for entry in rounds]
        if not history:
            raise ValueError("it has no history")
        return cls(network, history, str(stop_reason), int(simulated), int(real))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Embedder":
        contents = read_archive(path)
        if contents.metadata.get("kind") != "Embedder":
            raise ValueError(f"{path}: this is not a face embedder; `faces train` writes those")
        with assembling(path):
            return cls.from_contents(contents)

    @staticmethod
    @cache
    def built_in() -> "Embedder":
        return Embedder.load(FILE)


_METADATA = "history", "stop_reason", "simulated_people", "real_people"
