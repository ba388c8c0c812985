"""The flags that say how to read recordings. They arrive as the keywords of `Flags.parse`."""

from collections.abc import Callable
from typing import Any

import click

_OPTIONS = (
    click.option(
        "--format",
        metavar="TYPE",
        help="Of raw samples: ci8, cu8, ci16_le, cf32_le, ri8 or another SigMF datatype; packed, ci1 to ri4.",
    ),
    click.option("--sample-rate", metavar="HZ", help="Such as 10e6 or 10M, where the file does not state it."),
    click.option("--if-frequency", metavar="HZ", help="Where the band's centre lies. Real samples need it."),
    click.option("--centre-frequency", metavar="HZ", help="The radio frequency of the band's centre: 1575.42M."),
    click.option("--start-time", metavar="ISO", help="The first sample's time, such as 2026-05-01T12:00:00Z."),
    click.option("--invert-spectrum", is_flag=True, help="Flip Q, for a front end that mirrors the band."),
    click.option("--stream", metavar="NAME", help="Read only this band, antenna or array of a file with several."),
    click.option("--trust-flags", is_flag=True, help="Let flags win over a file's header, its name and its samples."),
)


_NO_SKY = click.option("--no-sky", "sky", flag_value=False, default=True, help="Do not look at the satellites.")
_CLOCK = click.option(
    "--clock-ppm",
    type=float,
    metavar="N",
    help="If no satellite shows near L1, search as if the clock were up to N ppm off. A stream does so up to 100.",
)


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def sky_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the flags that arrive as the keywords `sky` and `clock_ppm`."""
    return _NO_SKY(_CLOCK(command))
