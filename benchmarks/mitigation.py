"""Adds each kind of jammer to real skies, and compares `mitigate` with five classical methods and gnss-sdr's filters.

python benchmarks/mitigation.py RECORDINGS    (the folder of the files that docs/gnss-real.md lists; needs gnss-sdr)

Each rival is given its best settings for each single case, chosen by the C/N0 that they reach. gnss-sdr also gets a
clean sky first, from which to learn the noise. `mitigate` gets only the jammed samples, with its defaults.
"""

import itertools
import sys
import tempfile
from pathlib import Path

import numba
import numpy as np
import pandas as pd
from scipy import fft, signal

sys.path.insert(0, str(Path(__file__).absolute().parents[1]))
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
# A jammer's power over the noise in dB, and the bits of a converter with automatic gain, if one follows.
CONDITIONS = ((10, None), (25, None), (10, 2))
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


def rows_for(path, flags, width, folder):
    sky, rate, cn0 = real_sky(path, flags)
    print(f"{path.name}: {len(cn0.replicas)} satellites at {cn0(sky):.1f} dB-Hz", file=sys.stderr)
    rows, cases = [], []
    for kind, names in jamming.JAMMERS.items():
        for name, (level_db, bits) in itertools.product(names, CONDITIONS):
            x = sky + jamming.jammer(name, len(sky), rate, width) * np.float32(10 ** (level_db / 20))
            if bits:  # The scale is the one at which the sky itself would come out with a power of about 1.
                x = field.quantised(x, bits) * np.float32(0.38)
            row = {"Kind": kind, "Case": f"{name}, {level_db} dB, {bits or 32} bits, {path.name}"}
            row |= {"Clean": cn0(sky), "None": cn0(x)}
            row |= {method: max(map(cn0, outputs)) for method, outputs in classical(x, rate).items()}
            y = ours(x, rate, folder)
            rows.append(row | {"mitigate": cn0(y), "Least gain": (cn0.each(y) - cn0.each(x)).min()})
            cases.append(x)
    for method, (implementation, tunings) in GNSS_SDR.items():
        levels = [list(map(cn0, through_gnss_sdr(sky, rate, cases, implementation, each, folder))) for each in tunings]
        rows = [row | {method: level} for row, level in zip(rows, np.max(levels, axis=0), strict=True)]
    return rows


def report(cases):
    rivals = [each for each in cases if each not in ("Kind", "Case", "Clean", "None", "mitigate", "Least gain")]
    cases["Best for each case"] = cases[["None", *rivals]].max(axis=1)
    methods = ["None", *rivals, "Best for each case", "mitigate"]
    kinds = cases.groupby("Kind", sort=False)[methods].mean()
    kinds.loc["Mean"] = kinds.mean()
    rows = [[method, *(f"{each:.1f}" for each in kinds[method])] for method in methods]
    print(Table(["Method", *kinds.index], rows).markdown(), end="\n\n")
    leads, means = kinds["mitigate"] - kinds[["None", *rivals]].max(axis=1), kinds.loc["Mean", rivals]
    print(f"Mean C/N0 in dB-Hz over {len(cases)} cases. The clean skies have {cases['Clean'].mean():.1f}.")
    print(f"Over the best single method ({means.idxmax()}): {leads['Mean']:+.1f} dB, where the target is 3.")
    print(f"Over the best for a kind, at least ({leads.idxmin()}): {leads.min():+.1f} dB, where the target is -0.3.")
    print(f"The least gain of any one satellite: {cases['Least gain'].min():+.2f} dB, where the target is -0.3.")
    cases["Lead"] = cases["mitigate"] - cases["Best for each case"]
    for _, case in cases.nsmallest(6, "Lead").iterrows():
        print(f"{case['Lead']:+.2f} dB against {case[rivals].astype(float).idxmax()}: {case['Case']}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        found = [rows_for(Path(sys.argv[1], name), *keys, Path(scratch)) for name, keys in SKIES.items()]
    report(pd.DataFrame(itertools.chain(*found)))
