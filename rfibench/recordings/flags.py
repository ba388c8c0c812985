"""What the user says about recordings, and who wins when a file says otherwise."""

import math
import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Self

from rfibench.errors import RfibenchError
from rfibench.progress import say

Hertz = float | str
PREFIXES = {"": 0, "k": 3, "m": 6, "g": 9}
MOST_REPEATS = 3


def parse_hertz(value: Hertz, what: str) -> float:
    """From a number, or from text such as 4e6, 4M, 4000k or 1575.42 MHz."""
    text = str(value).strip().lower()
    if found := re.fullmatch(r"([-+]?[\d.]+) ?([kmg]?)(?:hz|sps|s/s)?", text):
        text = f"{found[1]}e{PREFIXES[found[2]]}"
    try:
        hertz = float(text)
    except ValueError:
        hertz = math.nan
    if not math.isfinite(hertz):
        raise RfibenchError(f"{what} must be a finite number of hertz, such as 4e6, 4M or 4000k, not {value!r}.")
    return hertz


def parse_time(value: datetime | str, what: str) -> datetime:
    """From ISO 8601. A time without a zone is in UTC."""
    try:
        time = value if isinstance(value, datetime) else datetime.fromisoformat(value.strip().upper())
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise RfibenchError(f"{what} must be a time such as 2026-05-01T12:00:00Z, not {value!r}.") from None


@dataclass(frozen=True)
class Flags:
    """A flag that a file contradicts is refused, unless `trusted` lets the flag win or `fill_gaps_only` the file.

    The second suits a collection, where the flags are meant for those files that do not describe themselves.
    """

    format: str | None = None
    sample_rate_hz: float | None = None
    if_frequency_hz: float | None = None
    centre_frequency_hz: float | None = None
    start_time: datetime | None = None
    invert_spectrum: bool = False
    stream: str | None = None
    trusted: bool = False
    fill_gaps_only: bool = False
    remarks: Counter[str] = field(default_factory=Counter, compare=False, repr=False)

    @classmethod
    def parse(
        cls,
        format: str | None = None,
        sample_rate: Hertz | None = None,
        if_frequency: Hertz | None = None,
        centre_frequency: Hertz | None = None,
        start_time: datetime | str | None = None,
        invert_spectrum: bool = False,
        stream: str | None = None,
        trust_flags: bool = False,
    ) -> Self:
        """From the keywords of the public functions, which are the command line's flags."""
        numbers = {"--sample-rate": sample_rate, "--if-frequency": if_frequency, "--centre-frequency": centre_frequency}
        rate_hz, if_hz, centre_hz = (
            None if value is None else parse_hertz(value, flag) for flag, value in numbers.items()
        )
        time = None if start_time is None else parse_time(start_time, "--start-time")
        return cls(format, rate_hz, if_hz, centre_hz, time, invert_spectrum, stream, trust_flags)

    def settle[Value](self, name: object, flag: str, stated: Value | None, given: Value | None) -> Value | None:
        """The value that holds, of one that a file or its name states and one that the flag gives."""
        if stated is None or given is None:
            return given if stated is None else stated
        if self.trusted:
            return given
        if not (self.fill_gaps_only or _agree(stated, given)):
            raise RfibenchError(
                f"{name} states {_shown(stated)}, and {flag} says {_shown(given)}; leave out {flag}, "
                "or add --trust-flags if the file or its name is wrong."
            )
        return stated

    def wants(self, stream: str | None) -> bool:
        """`--stream` may give a stream's whole name, or a part between slashes such as its antenna."""
        if self.stream is None or stream is None:
            return self.stream is None or self.fill_gaps_only
        return f"/{self.stream.strip('/')}/".casefold() in f"/{stream}/".casefold()

    def note(self, name: object, remark: str) -> None:
        """Say something about how a file is read, but not a thousand times for a thousand files."""
        self.remarks[remark] += 1
        if (count := self.remarks[remark]) <= MOST_REPEATS:
            say(f"Note: {name}: {remark}." + " Further files like this get no note." * (count == MOST_REPEATS))


def _agree(stated: object, given: object) -> bool:
    if isinstance(stated, datetime) and isinstance(given, datetime):
        return abs(stated - given) < timedelta(seconds=1)
    if isinstance(stated, int | float) and isinstance(given, int | float):
        return math.isclose(stated, given, rel_tol=1e-4)
    return stated == given


def _shown(value: object) -> str:
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    return f"{value:,.10g} Hz" if isinstance(value, int | float) else str(value)
