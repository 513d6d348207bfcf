"""The entry point of the command."""

import signal


def main() -> None:
    # An import can swallow a KeyboardInterrupt. Until a job begins there is nothing to clean up,
    # so the signal itself may end the process.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    from hybridcc.cli.main import app

    app(prog_name="hybridcc")


if __name__ == "__main__":
    main()
