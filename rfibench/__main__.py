"""The entry point of the `rfibench` command, which sets up Ctrl-C and the output streams before anything else."""

import os
import signal
import sys


def start() -> None:
    # Before and after a command's work there is nothing to tidy, so Ctrl-C may end the process without a traceback.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Output is UTF-8 whatever the locale, so that no table or name is lost. Output to a closed stream is discarded.
    sys.stdout, sys.stderr = (stream or open(os.devnull, "w") for stream in (sys.stdout, sys.stderr))  # noqa: PTH123, SIM115
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    from rfibench import dsp
    from rfibench.cli.main import main

    dsp.quick_start = True
    main(prog_name="rfibench")


if __name__ == "__main__":
    start()
