"""The `rfibench` command. Each subcommand imports what it needs when it runs, so that `--help` is instant."""

import atexit
import gc
import os
from importlib import import_module
from typing import Any

import click

import rfibench
from rfibench.cli.interrupts import plain_interrupts
from rfibench.errors import RfibenchError

COMMANDS = (
    *("build_dataset", "verify", "show", "publish", "ls", "run", "evaluate", "profile", "score", "compare"),
    *("submit", "leaderboard", "classify", "import_recordings", "export"),
)


class _Commands(click.Group):
    """Turns what a user can mend into one line, and lists the commands in the order of use."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with plain_interrupts():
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
    atexit.register(gc.freeze)


for _name in COMMANDS:
    main.add_command(import_module(f"rfibench.cli.{_name}").command)
