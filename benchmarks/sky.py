"""Checks the sky of `classify` on real recordings against gnss-sdr, and on simulated skies against what was put in.

python -m benchmarks.sky RECORDINGS    (the folder of the files that docs/gnss-real.md lists; needs gnss-sdr)

Run it from the repository's root. gnss-sdr only reads and writes files here.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy import signal

import rfibench
from rfibench.recordings.flags import Flags
from rfibench.recordings.readers import open_recordings
from rfibench.report.table import Table
from tests.monitor import field, skies
from tests.monitor.skies import Signal

FOLDER = Path(sys.argv[1]).absolute()
# The flags of each real L1 recording. The last one's file describes it.
REAL = {
    "pocketsdr_l1_4msps_iq_int8.bin": ("ci8", 4e6, None),
    "pocketsdr_l1_12msps_real_int8.bin": ("ri8", 12e6, 3e6),
    "pysdr_l1_tone_4msps_cf32.iq": ("cf32_le", 4e6, None),
    "pascual_l1_20msps_ci16.dat": ("ci16_le", 20e6, None),
    "150408_125245_UTC.xml": (None, None, None),
}
ORACLE_RATE = 4e6
ORACLE = """[GNSS-SDR]
GNSS-SDR.internal_fs_sps=4000000
GNSS-SDR.telecommand_enabled=false
GNSS-SDR.SUPL_gps_enabled=false
SignalSource.implementation=File_Signal_Source
SignalSource.filename=oracle.bin
SignalSource.item_type=gr_complex
SignalSource.sampling_frequency=4000000
SignalConditioner.implementation=Pass_Through
Channels_1C.count=16
Channels.in_acquisition=16
Channel.signal=1C
Acquisition_1C.implementation=GPS_L1_CA_PCPS_Acquisition
Acquisition_1C.pfa=0.0001
Acquisition_1C.max_dwells=5
Acquisition_1C.doppler_max=6000
Acquisition_1C.doppler_step=500
Acquisition_1C.blocking=true
Tracking_1C.implementation=GPS_L1_CA_DLL_PLL_Tracking
TelemetryDecoder_1C.implementation=GPS_L1_CA_Telemetry_Decoder
Observables.implementation=Hybrid_Observables
PVT.implementation=RTKLIB_PVT
PVT.output_enabled=false
PVT.flag_rtcm_server=false
PVT.enable_monitor=false
Monitor.enable_monitor=false
"""


def baseband(name):
    """Return a real recording's L1 stream as complex samples around L1, and their rate."""
    recording = next(open_recordings(FOLDER / name, Flags.parse(*REAL[name], None, None, False, None, False)))
    values, rate = np.concatenate(list(recording.read(0, recording.length, 10**6))), recording.sample_rate_hz
    x = (values[:, 0] if recording.is_real else values @ [1, 1j]) * field.tone(
        len(values), rate, -(recording.if_frequency_hz or 0)
    )
    return (signal.resample_poly(x, 1, 2), rate / 2) if recording.is_real else (x - x.mean(), rate)


def oracle_prns(x, rate):
    """gnss-sdr needs more than 0.1 s, so the first whole milliseconds are repeated."""
    x = signal.resample_poly(x[: int(len(x) / rate * 1000) * round(rate / 1000)], int(ORACLE_RATE), int(rate))
    np.resize(x / x.std(), int(0.12 * ORACLE_RATE)).astype(np.complex64).tofile("oracle.bin")
    command, prns = ["gnss-sdr", "--config_file=oracle.conf", "--log_dir=.", "--keyboard=false"], set()
    for first in (1, 17):  # It takes fewer channels than there are PRNs.
        channels = "".join(f"Channel{number}.satellite={first + number}\n" for number in range(16))
        Path("oracle.conf").write_text(ORACLE + channels, encoding="utf-8")
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        prns |= {int(prn) for prn in re.findall(r"Tracking of GPS L1 C/A signal started .*? PRN (\d+)", output)}
    return prns


def real_rows():
    for name, (datatype, rate, if_hz) in REAL.items():
        stream = None if datatype else "L1"
        found = rfibench.classify(FOLDER / name, format=datatype, sample_rate=rate, if_frequency=if_hz, stream=stream)
        ours, theirs = {each.prn: each.cn0_dbhz for each in found.sky[0].satellites}, oracle_prns(*baseband(name))
        only_ours = ", ".join(f"{prn} ({level})" for prn, level in ours.items() if prn not in theirs)
        both, only_theirs = (", ".join(map(str, sorted(prns))) for prns in (theirs & set(ours), theirs - set(ours)))
        yield [name, both, only_ours, only_theirs, ", ".join(field.labels(found))]


def attack_rows():
    """Add noise or a spoofer to each real sky, and count how often it gives its event."""
    for name in REAL:
        x, rate = baseband(name)
        satellites = [each for each in field.classify(x, rate).sky[0].satellites if each.cn0_dbhz > 40]
        real = [
            Signal(*dict(each).values(), skies.correlated(x, rate, each.prn, each.doppler_hz)[1]) for each in satellites
        ]
        density = np.mean(signal.welch(x, rate, nperseg=64, return_onesided=False, detrend=False)[1][[-3, -2, 2, 3]])
        spoofed, cases = (
            0,
            [(3, 2, 0, 0), (3, -2, 0, 0), (3, 200, 1500, 0), (10, 5, 0, 0), (3, 2, 0, 0.5), (6, -50, 700, 0.5)],
        )
        cases = [case for case in cases if not case[3] or len(x) / rate > 0.05]
        for gain_db, chips, offset_hz, share in cases:
            fakes = [Signal(s.prn, s.cn0_dbhz + gain_db, s.doppler_hz + offset_hz, s.delay_chips + chips) for s in real]
            spoofer = skies.rendered(fakes, len(x), rate) * (density * rate) ** 0.5
            y = skies.with_gain_control(x, spoofer, int(share * len(x))) if share else x + spoofer
            spoofed += "spoofing" in field.labels(field.classify(y, rate))
        noisy = "too short"
        if len(x) / rate > 0.05:
            events = field.classify(skies.with_gain_control(x, skies.like_its_noise(x, 10), len(x) // 2), rate).events
            noisy = ", ".join(f"{each.label} ({each.cn0_loss_db} dB)" for each in events) or "nothing"
        yield [name, noisy, f"{spoofed} of {len(cases)}"]


def level_errors():
    for seed, rate in enumerate([2.048e6, 4e6, 5e6, 10e6] * 3):
        signals = skies.drawn(np.linspace(38, 52, 8), seed)
        found = {s.prn: s.cn0_dbhz for s in field.classify(skies.sky(signals, 0.1, rate, seed), rate).sky[0].satellites}
        yield from (found.pop(each.prn, np.nan) - each.cn0_dbhz for each in signals)
        assert not found, "a satellite that is not there"


def loss_errors():
    """Yield the basis and the error of each loss, against the mean loss of a plain correlator over three satellites."""
    for seed, rate in enumerate([4e6, 10e6]):
        signals = skies.drawn([50, 48, 46], seed)
        clean = skies.sky(signals, 0.12, rate, seed)
        n, half = len(clean), len(clean) // 2
        for jammer, level_db in [
            (field.tone(n, rate, 330_400), -3),
            (field.sweep(n, rate, 0.6 * rate, 11.3e-6), 6),
            (field.sweep(n, rate, 20e6, 9e-6), 6),
            (field.hops(n, rate, 0.5 * rate, 50e-6), 3),
            (field.pulses(n, rate, 10e-6, 103e-6, 3e5), 0),
            (field.band(n, rate, 200e3, 400e3), 3),
            (field.band(n, rate, 0.2 * rate, 0.3 * rate), 10),
            (field.code(n, rate, 1.023e6, 5e4), 0),
        ]:
            x = skies.with_gain_control(clean, field.at(jammer, level_db), half)
            before, after = (
                np.mean([skies.correlated(part, rate, s.prn, s.doppler_hz)[0] for s in signals])
                for part in (x[:half], x[half:])
            )
            for event in (*field.classify(x, rate).events, *field.classify(x[half:], rate).events):
                yield event.cn0_loss_basis, event.cn0_loss_db - (before - after)


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    headers = ["Recording", "PRNs that both find", "Only rfibench (dB-Hz)", "Only gnss-sdr", "Events"]
    print(Table(headers, list(real_rows())).markdown(), end="\n\n", flush=True)
    headers = ["Recording", "Noise at +10 dB under automatic gain", "Spoofers found"]
    print(Table(headers, list(attack_rows())).markdown(), end="\n\n", flush=True)
    errors = np.array(list(level_errors()))
    print(
        f"C/N0 of {len(errors)} satellites: {np.isnan(errors).sum()} missed, mean error {np.nanmean(errors):+.2f} dB,"
    )
    print(f"largest {np.nanmax(np.abs(errors)):.2f} dB")
    losses = list(loss_errors())
    for basis in sorted({basis for basis, _ in losses}):
        print(f"Errors of losses that are {basis}, in dB:", *(f"{error:+.1f}" for own, error in losses if own == basis))
