"""Adds each kind of jammer to real skies, and compares `mitigate` with five classical methods and gnss-sdr's filters.

python -m benchmarks.mitigation RECORDINGS [--drawn SEED]    (needs gnss-sdr)

RECORDINGS is the folder of the files that docs/gnss-real.md lists. Run it from the repository's root.

Each rival is given its best settings for each single case, chosen by the C/N0 that they reach. gnss-sdr also gets a
clean sky first, from which to learn the noise. `mitigate` gets only the jammed samples, with its defaults.
"""

import argparse
import itertools
import sys
import tempfile
from pathlib import Path

import numba
import numpy as np
import pandas as pd
from scipy import fft, signal

import rfibench
from benchmarks import gnss_sdr
from rfibench.recordings.flags import Flags
from rfibench.recordings.readers import open_recordings
from rfibench.report.table import Table
from tests.monitor import field, jamming

SECONDS = 0.05
# Each real sky's flags, and the share of its complex rate that its front end passes.
SKIES = {
    "pocketsdr_l1_4msps_iq_int8.bin": (Flags("ci8", 4e6), 0.625),
    "pocketsdr_l1_12msps_real_int8.bin": (Flags("ri8", 12e6, 3e6), 0.7),
    "150408_125245_UTC.xml": (Flags(stream="L1"), 0.9),
}
# What follows the jammer. The coarse converters have automatic gain, and give a clean sky a power of about 1.
CONVERTERS = {
    "linear": lambda x: x.astype(np.complex64),
    "clipping": lambda x: jamming.clipped(x, 1.2),
    "fast gain": lambda x: jamming.levelled(x, 500),
    "2 bits": lambda x: field.quantised(x, 2) * np.float32(0.38),
    "1 bit": lambda x: field.quantised(x, 1) * np.float32(0.7),
}
CONDITIONS = ((10, "linear"), (25, "linear"), (10, "2 bits"))  # with the jammer's power over the noise, in dB
DRAWS, DRAWN_LEVELS_DB = 6, (0, 30)  # for each sky and converter
WEAKEST_DBHZ = 40
THRESHOLDS = (1.5, 2, 3, 4.5, 7, 12, 25)  # of power, over that of the noise
GNSS_SDR = {
    "gnss-sdr blanking": ("Pulse_Blanking_Filter", [{"length": 32}, {"length": 8}, {"length": 2, "pfa": 0.01}]),
    "gnss-sdr notch": ("Notch_Filter", [{"p_c_factor": each} for each in (0.8, 0.9, 0.98)]),
    "gnss-sdr notch lite": ("Notch_Filter_Lite", [{"p_c_factor": each} for each in (0.8, 0.9, 0.98)]),
}


def real_sky(path, flags):
    """Return complex samples around L1 with a power of 1, their rate, and a correlator for their satellites."""
    recording = next(open_recordings(path, flags))
    rate = recording.sample_rate_hz
    values = np.concatenate(list(recording.read(0, round(SECONDS * rate), 10**6)))
    x = values[:, 0] if recording.is_real else values @ [1, 1j]
    x = (x - x.mean()) * field.tone(len(x), rate, -(recording.if_frequency_hz or 0))
    x, rate = (signal.resample(x, len(x) // 2), rate / 2) if recording.is_real else (x, rate)
    x = field.unit(x).astype(np.complex64)
    tried = [jamming.acquire(x, rate, prn) for prn in range(1, 33)]
    seen = list(itertools.compress(tried, jamming.Correlator(x, rate, tried).each(x) > WEAKEST_DBHZ))
    return x, rate, jamming.Correlator(x, rate, seen)


@numba.njit
def adaptive_notch(x, contraction, step):
    """One zero and one pole on the same ray, which normalised LMS turns to the least output power."""
    y, zero, last, power = np.empty_like(x), 0j, 0j, 1.0
    for n in range(len(x)):
        inner = x[n] + contraction * zero * last
        y[n] = inner - zero * last
        power += 0.02 * (abs(inner) ** 2 - power)
        zero += step * y[n] * np.conj(last) / (power + 1e-20)
        zero, last = zero / max(abs(zero), 1.0), inner
    return y


def signum(x):
    return x / np.maximum(np.abs(x), 1e-20)


def blanked(x):
    """With thresholds over the true noise, and over the median, which suits a converter with automatic gain."""
    power = np.abs(x) ** 2
    return (x * (power < limit) for limit in (*THRESHOLDS, *np.median(power) * np.array([1.0, 2.5, 6])))


def classical(x, rate):
    """Each method's outputs, one for each of its settings."""
    spectra = [fft.fft(x.reshape(-1, size), norm="ortho") for size in (round(rate / 1000), 250)]

    def back(spectrum):
        return fft.ifft(spectrum, norm="ortho").ravel()

    notches = itertools.product((0.7, 0.85, 0.95, 0.99), (0.002, 0.02, 0.1, 0.3))
    return {
        "Time signum": [signum(x)],
        "Frequency signum": (back(signum(each)) for each in spectra),
        "Time blanking": blanked(x),
        "Frequency blanking": (back(kept) for each in spectra for kept in blanked(each)),
        "Adaptive notch": (adaptive_notch(x, *settings) for settings in notches),
    }


def through_gnss_sdr(sky, rate, cases, implementation, settings, folder):
    """All cases go through in one run, between two clean skies. Return each one's output, without any delay."""
    np.concatenate([sky, *cases, sky, sky, sky]).tofile(folder / "jammed.bin")
    settings = settings | {"implementation": implementation, "dump": "true", "dump_filename": "filtered.bin"}
    settings |= {"segments_est": len(sky) // 2 // settings.get("length", 32), "segments_reset": 2**30}
    keys = {f"InputFilter.{key}": value for key, value in settings.items()}
    keys |= {f"{block}.implementation": "Pass_Through" for block in ("DataTypeAdapter", "Resampler")}
    # Only the filter's output is wanted, so the receiver behind it is given little to do.
    keys |= {"Acquisition_1C.doppler_max": 250, "Acquisition_1C.doppler_step": 500, "Acquisition_1C.threshold": 1e9}
    gnss_sdr.run(folder / "jammed.bin", rate, keys | {"SignalConditioner.implementation": "Signal_Conditioner"})
    y = np.fromfile(folder / "filtered.bin", np.complex64)
    delay = max(range(-2, 3), key=lambda each: abs(np.vdot(sky[9:1009], y[9 + each : 1009 + each])))
    return y[len(sky) + delay :][: len(cases) * len(sky)].reshape(len(cases), -1)


def ours(x, rate, folder):
    np.save(folder / "jammed.npy", x)
    with tempfile.TemporaryDirectory(dir=folder) as out:
        rfibench.mitigate(folder / "jammed.npy", Path(out, "cleaned.sigmf-meta"), sample_rate=rate)
        return np.fromfile(Path(out, "cleaned.sigmf-data"), np.complex64)


def chosen_cases(sky, rate, width):
    """Yield the kind, the name and the samples of each case on which `mitigate` was developed."""
    for kind, names in jamming.JAMMERS.items():
        for name in names:
            jammer = jamming.jammer(name, len(sky), rate, width)
            for level_db, converter in CONDITIONS:
                x = CONVERTERS[converter](sky + jammer * np.float32(10 ** (level_db / 20)))
                yield kind, f"{name}, {level_db} dB, {converter}", x


def drawn_cases(sky, rate, width, random):
    """Yield the converter, the name and the samples of sweeps with random parameters. Every third comes and goes."""
    for converter, number in itertools.product(CONVERTERS, range(DRAWS)):
        (name, sweep), level_db = jamming.drawn_sweep(random, len(sky), rate), random.uniform(*DRAWN_LEVELS_DB)
        jammer = jamming.received(sweep, width) * np.float32(10 ** (level_db / 20))
        if number % 3 == 2:
            on_s = 10 ** random.uniform(-3, -2)
            name, jammer = f"{name}, on for {on_s * 1e3:.1f} ms", field.bursts(jammer, rate, on_s, 0.5)
        yield converter, f"{name}, {level_db:.0f} dB, {converter}", CONVERTERS[converter](sky + jammer)


def measured(cases, title, sky, rate, cn0, folder):
    """Return a row for each case, with the satellites' mean C/N0 after each method."""
    rows = []
    for group, name, x in cases:
        row = {"Group": group, "Case": f"{name}, {title}", "Clean": cn0(sky), "None": cn0(x)}
        row |= {method: max(map(cn0, outputs)) for method, outputs in classical(x, rate).items()}
        y = ours(x, rate, folder)
        rows.append(row | {"mitigate": cn0(y), "Least gain": (cn0.each(y) - cn0.each(x)).min()})
    rows, samples = pd.DataFrame(rows), [x for *_, x in cases]
    for method, (implementation, tunings) in GNSS_SDR.items():
        outputs = (through_gnss_sdr(sky, rate, samples, implementation, each, folder) for each in tunings)
        rows[method] = np.max([list(map(cn0, each)) for each in outputs], axis=0)
    return rows


def report(cases):
    rivals = [each for each in cases if each not in ("Group", "Case", "Clean", "None", "mitigate", "Least gain")]
    cases["Best for each case"] = cases[["None", *rivals]].max(axis=1)
    methods = ["None", *rivals, "Best for each case", "mitigate"]
    groups = cases.groupby("Group", sort=False)[methods].mean()
    groups.loc["Mean"] = groups.mean()
    rows = [[method, *(f"{each:.1f}" for each in groups[method])] for method in methods]
    print(Table(["Method", *groups.index], rows).markdown(), end="\n\n")
    leads, means = groups["mitigate"] - groups[["None", *rivals]].max(axis=1), groups.loc["Mean", rivals]
    print(f"Mean C/N0 in dB-Hz over {len(cases)} cases. The clean skies have {cases['Clean'].mean():.1f}.")
    print(f"Over the best single method ({means.idxmax()}): {leads['Mean']:+.2f} dB, where the target is 3.")
    print(f"Over the best for a column, at least ({leads.idxmin()}): {leads.min():+.2f} dB, where the target is -0.3.")
    print(f"The least gain of any one satellite: {cases['Least gain'].min():+.2f} dB, where the target is -0.3.")
    cases["Lead"] = cases["mitigate"] - cases["Best for each case"]
    for _, case in cases.nsmallest(6, "Lead").iterrows():
        print(f"{case['Lead']:+.2f} dB against {case[rivals].astype(float).idxmax()}: {case['Case']}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("--drawn", type=int, metavar="SEED", help="draw sweeps at random, in place of the chosen cases")
    options = parser.parse_args()
    random, tables = np.random.default_rng(options.drawn), []
    for title, (flags, width) in SKIES.items():
        sky, rate, cn0 = real_sky(options.recordings / title, flags)
        print(f"{title}: {len(cn0.replicas)} satellites at {cn0(sky):.1f} dB-Hz", file=sys.stderr)
        cases = chosen_cases(sky, rate, width) if options.drawn is None else drawn_cases(sky, rate, width, random)
        with tempfile.TemporaryDirectory() as scratch:
            tables.append(measured(list(cases), title, sky, rate, cn0, Path(scratch)))
    report(pd.concat(tables, ignore_index=True))
