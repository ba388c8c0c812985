"""All that has been done to one recording so far, in fixed memory."""

import functools

from rfibench.monitor.classification import MOST_EVENTS
from rfibench.monitor.mitigation.cleaning import Cleaned
from rfibench.monitor.mitigation.comparison import Comparison
from rfibench.monitor.mitigation.result import Mitigation, Treatment
from rfibench.recordings.recording import Recording


class Account:
    """Adds up the stretches of the copy named `out`. Without a `comparison`, the satellites are left out."""

    def __init__(self, recording: Recording, out: str, comparison: Comparison | None) -> None:
        self.recording, self.out, self.comparison = recording, out, comparison
        self.samples = self.changed = self.left_out = 0
        self.treatments: list[Treatment] = []

    def add(self, cleaned: Cleaned) -> None:
        self.samples += len(cleaned.after)
        self.changed += cleaned.changed.stop - cleaned.changed.start
        if cleaned.stretch.labels:
            self._list(cleaned)
        if self.comparison:
            self.comparison.add(cleaned)

    @functools.cached_property
    def result(self) -> Mitigation:
        """The result of the whole recording, which is to be read once all stretches are in."""
        sky, status = self.comparison.finish() if self.comparison else ((), "off")
        return Mitigation(
            recording=self.recording.title,
            out=self.out,
            sample_rate_hz=self.recording.sample_rate_hz,
            samples=self.samples,
            duration_s=self.samples / self.recording.sample_rate_hz,
            cleaned_share=self.changed / max(self.samples, 1),
            treatments=tuple(self.treatments),
            treatments_left_out=self.left_out,
            sky=sky,
            sky_status=status,
            clock_ppm=self.comparison.clock_ppm if self.comparison else None,
        )

    def _list(self, cleaned: Cleaned) -> None:
        """List a stretch's treatment, or make the last one longer if it goes on with the same methods."""
        span = (cleaned.changed.start, cleaned.changed.stop) if cleaned.methods else (0, len(cleaned.after))
        start_s, end_s = (round((cleaned.stretch.start + each) / self.recording.sample_rate_hz, 9) for each in span)
        labels, gain_db = tuple(sorted(cleaned.stretch.labels)), cleaned.gain_db
        last = self.treatments[-1] if self.treatments else None
        if last and (last.end_s, last.labels, last.methods) == (start_s, labels, cleaned.methods):
            gain_db += (last.predicted_gain_db - gain_db) * (start_s - last.start_s) / (end_s - last.start_s)
            start_s = self.treatments.pop().start_s
        if len(self.treatments) == MOST_EVENTS:
            self.left_out += 1
        elif end_s > start_s:
            self.treatments.append(
                Treatment(
                    start_s=start_s,
                    end_s=end_s,
                    labels=labels,
                    methods=cleaned.methods,
                    predicted_gain_db=round(gain_db, 3),
                )
            )
