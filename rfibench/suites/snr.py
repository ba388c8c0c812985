"""SNR levels as users write them."""

from decimal import Decimal, InvalidOperation

from rfibench.errors import RfibenchError

LOWEST_DB, HIGHEST_DB, MOST_LEVELS = -60, 100, 1000


def parse_snr(text: str) -> tuple[float, ...]:
    """Read `-10:20`, `-10:20:2`, `0` or `-5,0,5` as rising levels in dB. Decimal arithmetic keeps both ends exact."""
    malformed = RfibenchError(f"--snr {text} is not a set of levels; write -10:20, -10:20:2, 0 or -5,0,5.")
    is_range = ":" in text
    try:
        numbers = [Decimal(part) for part in text.split(":" if is_range else ",")]
    except InvalidOperation:
        raise malformed from None
    if not all(number.is_finite() for number in numbers) or (is_range and len(numbers) > 3):
        raise malformed
    if not all(LOWEST_DB <= number <= HIGHEST_DB for number in (numbers[:2] if is_range else numbers)):
        raise RfibenchError(f"--snr {text} is out of range; keep it within {LOWEST_DB} to {HIGHEST_DB} dB.")
    levels = sorted(float(level) + 0.0 for level in (_steps(text, *numbers) if is_range else numbers))
    if len(levels) > MOST_LEVELS:
        raise RfibenchError(f"--snr has {len(levels):,} levels; the limit is {MOST_LEVELS:,}.")
    if len(set(levels)) < len(levels):
        raise RfibenchError(f"--snr {text} repeats a level; give each once.")
    return tuple(levels)


def _steps(text: str, first: Decimal, last: Decimal, step: Decimal = Decimal(1)) -> list[Decimal]:
    if first > last:
        raise RfibenchError(f"--snr {text} runs backwards; write --snr {last}:{first}.")
    if not 0 < step <= HIGHEST_DB - LOWEST_DB:
        raise RfibenchError(f"--snr {text} needs a step above 0 that fits its range, as in -10:20:2.")
    if last - first > step * (MOST_LEVELS - 1):
        raise RfibenchError(f"--snr {text} has more than {MOST_LEVELS:,} levels; take a larger step.")
    count, remainder = divmod(last - first, step)
    if remainder:
        raise RfibenchError(f"--snr {text} steps past its end; end at {last - remainder}, or change the step.")
    return [first + k * step for k in range(int(count) + 1)]
