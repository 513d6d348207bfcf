"""Why a file gives no face."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# The reasons that are no fault of the file.
NO_FACE, PARTIAL_FACE = NOT_A_FACE = "no face was found", "too little of the face was scanned"


class NoFaceError(ValueError):
    """A file is unreadable, or shows no face. The message gives the reason."""


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong in reading this file into a NoFaceError."""
    try:
        if path.stat().st_size == 0 or not path.is_file():
            raise NoFaceError("it is empty" if path.is_file() else "it is not a regular file")
        yield
    except (NoFaceError, ImportError):
        raise
    except MemoryError as error:
        raise NoFaceError("there is not enough memory to read it") from error
    except Exception as error:
        # A library's message describes its own code, so only the system's is passed on.
        cause = getattr(error, "strerror", None) or "it is damaged or truncated"
        raise NoFaceError(cause) from error
