"""The command as a process of its own."""

import signal


def start() -> None:
    # Before and after a command's work there is nothing to tidy, so Ctrl-C may end the process without a traceback.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    from rfibench.cli.main import main

    main(prog_name="rfibench")


if __name__ == "__main__":
    start()
