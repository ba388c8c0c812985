"""The `rfibench` command. Each subcommand imports what it needs when it runs, so that `--help` is instant."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

import rfibench
from rfibench.errors import RfibenchError, explaining_the_machine

COMMANDS = (
    *("build_dataset", "verify", "show", "publish", "ls", "run", "evaluate", "profile", "score", "compare"),
    *("submit", "leaderboard", "classify", "mitigate", "report", "import_recordings", "export"),
)


def _interrupt(*_: object) -> None:
    # A finaliser can drop the exception. Then nothing is printed, and a second Ctrl-C ends the process at once.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.unraisablehook = lambda _: None
    raise KeyboardInterrupt


@contextmanager
def _tidy_interrupts() -> Iterator[None]:
    """While a command works, Ctrl-C raises `KeyboardInterrupt`, even if an import turns that into another error."""
    if signal.getsignal(signal.SIGINT) is not signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGINT, _interrupt)
    try:
        yield
    except Exception:
        if signal.getsignal(signal.SIGINT) is signal.SIG_DFL:
            raise KeyboardInterrupt from None
        raise
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL)


class _Commands(click.Group):
    """Turns what a user can mend into one line, and lists the commands in the order of use."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _tidy_interrupts(), explaining_the_machine():
                return super().invoke(ctx)
        except RfibenchError as error:
            raise click.ClickException(str(error)) from error
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:
            raise click.UsageError(error.format_message()) from error  # without the usage text
        except BrokenPipeError:
            raise
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
            cause += f": {error.filename}" if error.filename else ""
            raise click.ClickException(f"{cause}. Mend that and repeat the command; finished work is kept.") from error
        except KeyboardInterrupt:
            click.echo("\nInterrupted. Repeat the command to resume it.", err=True)
            ctx.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(rfibench.__version__, prog_name="rfibench")
def main() -> None:
    """The benchmark for radio-interference recognition in GNSS."""
    # Importing torch and Numba makes a million objects that live to the end. Collecting less often, and not at
    # exit, saves seconds.
    gc.set_threshold(100_000)
    # Triton reports whatever is left uncollected as a leak, in a page of text.
    atexit.register(lambda: None if "triton" in sys.modules else gc.freeze())


for _name in COMMANDS:
    main.add_command(import_module(f"rfibench.cli.{_name}").command)
