"""Finding suites: the packaged ones by name, a user's own by path."""

import functools
from pathlib import Path
from typing import get_args

from rfibench.errors import RfibenchError, suggest
from rfibench.files import packaged, read_toml, validate
from rfibench.generators.gnss.schema import GnssSuite
from rfibench.generators.gnss_mix.schema import MixSuite
from rfibench.generators.lfm.schema import LfmSuite
from rfibench.suites.real import real_suite, real_suites

Suite = LfmSuite | GnssSuite | MixSuite  # the one list of families
FAMILIES: dict[str, type[Suite]] = {get_args(kind.__annotations__["family"])[0]: kind for kind in get_args(Suite)}
DEFAULT_SUITE = "lfm"


def _read(path: Path) -> Suite:
    content = read_toml(path)
    if (family := str(content.get("family", "")).lower()) not in FAMILIES:
        problem = f"has the unknown family {family!r}" if family else "needs the key family"
        raise RfibenchError(f"{path} {problem}; {suggest(family, FAMILIES)}")
    return validate(FAMILIES[family], content | {"family": family}, path)


@functools.cache
def official_suites() -> dict[str, Suite]:
    """Return the packaged suites by name, with each family's versions in rising order."""
    paths = sorted(packaged("generators").glob("*.toml"), key=lambda path: (len(path.stem), path.stem))
    return {suite.name: suite for suite in map(_read, paths)}


def suite_names() -> dict[str, Suite]:
    """Return the packaged suites by name, and each family's newest also by the family's name."""
    newest: dict[str, Suite] = {suite.family: suite for suite in official_suites().values()}
    return newest | official_suites()


def load_suite(name: str | Path) -> Suite:
    """Load a suite by its name (`lfm-v1`), its family's name (`lfm`, for the newest) or the path of a TOML file."""
    if isinstance(name, Path) or name.lower().endswith(".toml"):
        suite = _read(Path(name))
        try:
            return suite.checked()
        except RfibenchError as error:
            raise RfibenchError(f"{name}: {error}") from None
    if name not in (known := suite_names()):
        if real := real_suite(name):
            raise real.test_only_error()
        hint = suggest(name, [*known, *real_suites()])
        raise RfibenchError(f"Unknown suite {name!r}; {hint} A suite file's name ends in .toml.")
    return known[name]
