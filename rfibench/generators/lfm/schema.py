"""The keys of an `lfm` suite file."""

from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from rfibench.generators.lfm.jammers import JammerRanges
from rfibench.suites.base import BaseSuite, ClassName, Decibels, Range
from rfibench.suites.shifts import MultipathShift, Shifts, WaveformShift
from rfibench.suites.task import Chirp, Task

if TYPE_CHECKING:
    from rfibench.generators.rows import Batch, Rows


class LfmSuite(BaseSuite):
    typical_rows_per_core_s = 6000

    family: Literal["lfm"]
    sample_rate_hz: PositiveFloat
    waveform: Chirp
    jsr_db: Range[Decibels]
    start_s: Range[NonNegativeFloat]
    classes: dict[ClassName, JammerRanges] = Field(min_length=2, max_length=36)
    shifts: Shifts | None = Field(None, exclude=True)

    @property
    def task(self) -> Task:
        return self._task(self.classes, sample_rates_hz=(self.sample_rate_hz,) * 2, waveform=self.waveform)

    def render(self, batch: "Batch") -> "Rows":
        from rfibench.generators.lfm import records, shifts

        return shifts.render(self, batch.shift, batch) if batch.shift else records.render(self, batch)

    @model_validator(mode="after")
    def _signals_fit(self) -> Self:
        self._check_fit(self.waveform)
        for shift in self.shifts.splits.values() if self.shifts else ():
            waveform = shift if isinstance(shift, WaveformShift) else self.waveform
            self._check_fit(waveform, shift.delay_s[1] if isinstance(shift, MultipathShift) else 0)
        return self

    def _check_fit(self, waveform: Chirp, path_delay_s: float = 0) -> None:
        if waveform.duration_s * self.sample_rate_hz < 2:
            raise ValueError("the chirp is shorter than two samples; lengthen duration_s")
        record_s = self.record_length / self.sample_rate_hz
        for name, ranges in self.classes.items():
            end_s = self.start_s[1] + ranges.longest_delay_s + path_delay_s + waveform.duration_s
            if end_s > record_s:
                raise ValueError(
                    f"{name} can end at {end_s * 1e6:.1f} µs, past the record's {record_s * 1e6:.1f} µs; "
                    "shorten start_s, the delays or the chirp"
                )
            doppler_hz = max(map(abs, getattr(ranges, "doppler_hz", [0])))
            if waveform.bandwidth_hz / 2 + doppler_hz > self.sample_rate_hz / 2:
                raise ValueError(f"{name} passes Nyquist; lower bandwidth_hz or doppler_hz, or raise sample_rate_hz")
