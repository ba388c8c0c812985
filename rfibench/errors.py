"""The one exception that stands for a mistake the user can mend."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class RfibenchError(Exception):
    """A mistake that the user can mend. Its message names the cause and the way out."""


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


@contextmanager
def explaining_the_machine() -> Iterator[None]:
    """Raise `RfibenchError` for too little memory, a package that the light install lacks, or an unusable name."""
    try:
        yield
    except ImportError as error:
        if not (missing := re.fullmatch(r"torch|timm|lightgbm", (error.name or str(error)).partition(".")[0])):
            raise
        raise RfibenchError(
            f"This needs {missing[0]}, which the light install leaves out; in the checkout, run `pip install .`"
        ) from error
    except UnicodeEncodeError as error:
        if error.encoding != "utf-8":
            raise
        near = ascii(error.object[max(error.start - 20, 0) : error.end + 20])
        raise RfibenchError(f"A name is not valid UTF-8 (near {near}); rename that file or folder.") from error
    except (MemoryError, RuntimeError) as error:
        # Torch reports a failed allocation as a RuntimeError, in other words on a GPU than on a CPU.
        if isinstance(error, RuntimeError) and not re.search("out of memory|DefaultCPUAllocator", str(error)):
            raise
        raise RfibenchError(
            "Out of memory; use a smaller model or input, or to train, a smaller batch (--set batch_size=16)."
            + " --device cpu uses the computer's own memory." * ("CUDA" in str(error))
        ) from error


def suggest(name: str, known: Iterable[str]) -> str:
    """End a message about an unknown name by suggesting the nearest known one, or else by listing them all."""
    choices = list(known)
    nearest = get_close_matches(name.lower(), choices, n=1, cutoff=0.7)
    return f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(choices)}."
