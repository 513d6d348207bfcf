"""Why a file gives no face."""


class NoFaceError(ValueError):
    """A file is unreadable, or shows no face. The message gives the reason."""
