"""The entry point of the command."""

import atexit
import gc
import os
import signal
import sys


class _WithoutPandas:
    """No command needs pandas, but pyarrow imports it if it can, which doubles a short run."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("the hybridcc command runs without pandas", name=name)


def main() -> None:
    # An import can swallow a KeyboardInterrupt. Until a job begins there is nothing to clean up,
    # so the signal itself may end the process.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.meta_path.insert(0, _WithoutPandas)
    # BLAS is only ever given one thread, and its others would spin for a while after they start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and little garbage, and at exit nothing needs collecting.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    from hybridcc.cli.main import app

    app(prog_name="hybridcc")


if __name__ == "__main__":
    main()
