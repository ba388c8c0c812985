"""Writing a copy of a recording with the interference taken out."""

import hashlib
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from datetime import datetime
from pathlib import Path

from threadpoolctl import threadpool_limits

import rfibench
from rfibench.api.monitoring import open_baseline, open_model, sample_progress, stopping_on_signals
from rfibench.arguments import checked
from rfibench.errors import RfibenchError
from rfibench.files import AnyPath
from rfibench.monitor.baseline import Baseline
from rfibench.monitor.mitigation.account import Account
from rfibench.monitor.mitigation.cleaning import clean
from rfibench.monitor.mitigation.comparison import Comparison
from rfibench.monitor.mitigation.output import Output, names_for
from rfibench.monitor.mitigation.result import Mitigation, combined
from rfibench.monitor.mitigation.stretches import stretches
from rfibench.monitor.network import MONITOR, Network, require_rate
from rfibench.monitor.sky.searches import check_clock, clock_range_ppm
from rfibench.progress import say, size
from rfibench.recordings.file import File, printable
from rfibench.recordings.flags import Flags, Hertz
from rfibench.recordings.readers import open_recordings
from rfibench.recordings.recording import Recording


@checked
def mitigate(
    recording: AnyPath,
    out: AnyPath,
    *,
    format: str | None = None,
    sample_rate: Hertz | None = None,
    if_frequency: Hertz | None = None,
    centre_frequency: Hertz | None = None,
    start_time: datetime | str | None = None,
    invert_spectrum: bool = False,
    stream: str | None = None,
    trust_flags: bool = False,
    baseline: AnyPath | None = None,
    sky: bool = True,
    clock_ppm: float | None = None,
) -> Mitigation:
    """Write a SigMF copy of a recording, sample for sample, with the jammers taken out for GPS L1 C/A.

    Samples change only where the monitor finds an emitter and a filter is predicted to raise C/N0. The copy holds
    32-bit floats. A pipe ends cleanly on Ctrl-C, SIGTERM and SIGHUP, and leaves a valid recording.

    Args:
        recording: A file, a pipe, or `"-"` for standard input.
        out: The copy's metadata file, which ends in `.sigmf-meta`. Its samples go beside it. Each stream of a file
            with several gets its own copy, with the stream's name added.
        format: The type of raw samples, such as `"ci8"` or `"cf32_le"`.
        sample_rate: Samples a second, where the file does not state it: a number, or text such as `"4M"`.
        if_frequency: Where the band's centre lies in the samples, in Hz. Real samples need it.
        centre_frequency: The radio frequency of the band's centre, in Hz. If it is unknown, L1 is taken to lie there.
        start_time: The time of the first sample, as a datetime or in ISO 8601. Without a zone it is in UTC.
        invert_spectrum: Flip Q, for a front end that mirrors the band. The copy is then the right way round.
        stream: Clean only this band, antenna or array of a file with several.
        trust_flags: Let these arguments win over a file's header, its name and the check of its samples.
        baseline: A clean recording of the same receiver, whose passband, spurs and level then count as normal.
        sky: Measure the satellites before and after, and let them decide where a prediction leaves doubt.
        clock_ppm: How far off the receiver's clock may be, in parts per million, if no satellite shows near L1. The
            default is 100 on a pipe and 0 on a file.

    Returns:
        The `treatments`, each with its time, labels, methods and predicted gain, and in `sky` the satellites with
        their C/N0 before and after. For a file with several streams, `recordings` has each one's own result.

    Example:
        >>> import numpy as np, rfibench
        >>> noise = np.random.default_rng(0).normal(size=(40_960, 2)) @ [1, 1j]
        >>> np.save("tone.npy", noise + 10 * np.exp(0.2j * np.arange(40_960)))
        >>> done = rfibench.mitigate("tone.npy", "cleaned.sigmf-meta", sample_rate=10e6)
        >>> [(each.labels, each.methods) for each in done.treatments]
        [(('cw',), ('notch',))]
        >>> round(float(np.fromfile("cleaned.sigmf-data", np.complex64).var()))
        2
    """
    check_clock(clock_ppm)
    flags = Flags.parse(
        format, sample_rate, if_frequency, centre_frequency, start_time, invert_spectrum, stream, trust_flags
    )
    if (path := Path(recording)).is_dir():
        raise RfibenchError(f"{printable(path)} is a folder; name one recording in it.")
    recordings = list(open_recordings(path, flags))
    names = names_for(Path(out), recordings)
    normal = None if baseline is None else open_baseline(Path(baseline), flags, recordings[0])
    clock_ppm = clock_range_ppm(recordings[0], clock_ppm) if sky else None
    sources = _hashes(recordings, None if baseline is None else Path(baseline), repr((flags, clock_ppm)))
    outputs = [Output(*each) for each in zip(recordings, names, sources, strict=True)]
    finished = [output.finished() for output in outputs]
    _require_space([output for output, result in zip(outputs, finished, strict=True) if not result])
    results = []
    # The stretches already fill the cores, and threads of the BLAS would only get in their way.
    with open_model(MONITOR, None) as network, threadpool_limits(1, "blas"):
        for each in recordings:
            require_rate(each.title, each.complex_rate_hz, network.name, network.task)
        for output, result in zip(outputs, finished, strict=True):
            if result:
                say(f"{printable(output.meta)} is already written.")
            results.append(result or _write(network, output, normal, clock_ppm))
    return results[0] if len(results) == 1 else combined(printable(path.name), results)


def _hashes(recordings: list[Recording], baseline: Path | None, settings: str) -> list[str | None]:
    """Give each stream of a file a hash, by which a repeated command knows its own work.

    A file counts by its size, its time and its first bytes, since reading all of it once more may take minutes.
    """
    if not (paths := {each.path for each in recordings if each.path}):
        return [None] * len(recordings)
    files = [
        (path.stat().st_size, path.stat().st_mtime_ns, File.on_disk(path).head())
        for path in (*sorted(paths), *filter(None, [baseline]))
    ]
    streams = [
        (each.title, each.datatype, each.sample_rate_hz, each.if_frequency_hz, each.sigmf) for each in recordings
    ]
    return [
        hashlib.sha256(repr((rfibench.__version__, files, settings, each)).encode()).hexdigest() for each in streams
    ]


def _require_space(outputs: list[Output]) -> None:
    if needed := sum(output.size_for(output.recording.length or 0) for output in outputs):
        folder = next(each for each in outputs[0].meta.absolute().parents if each.exists())
        if needed > (free := shutil.disk_usage(folder).free):
            raise RfibenchError(
                f"The cleaned copy needs {size(needed)} and the disk has {size(free)} free; put --out on a larger disk."
            )


def _write(network: Network, output: Output, baseline: Baseline | None, clock_ppm: float | None) -> Mitigation:
    recording = output.recording
    with (
        stopping_on_signals() if recording.length is None else nullcontext(threading.Event()) as stop,
        sample_progress("Cleaning", 1) as advance,
        ThreadPoolExecutor(1) as background,
    ):
        comparison = None if clock_ppm is None else Comparison(recording, clock_ppm, background)
        account = Account(recording, printable(output.meta.name), comparison)
        with (
            output.writing(lambda: account.result) as write,
            closing(stretches(network, recording, baseline, stop)) as parts,
            closing(clean(recording, parts, clock_ppm)) as cleaned,
        ):
            for each in cleaned:
                write(each.after)
                account.add(each)
                advance(recording, len(each.after))
    return account.result
