"""The one exception that stands for a mistake the user can mend."""

from collections.abc import Iterable
from difflib import get_close_matches


class RfibenchError(Exception):
    """Names a cause and the way out. The command line prints it without a traceback."""


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else all of them."""
    choices = list(known)
    nearest = get_close_matches(name.lower(), choices, n=1, cutoff=0.7)
    return f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(choices)}."
