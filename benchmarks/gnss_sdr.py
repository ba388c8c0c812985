"""Runs gnss-sdr on a file of complex floats. It reads and writes files in one folder, and opens no socket."""

import subprocess
from pathlib import Path

SWITCHED_OFF = (
    *("GNSS-SDR.telecommand_enabled", "GNSS-SDR.SUPL_gps_enabled", "GNSS-SDR.AGNSS_XML_enabled", "PVT.output_enabled"),
    *("PVT.flag_rtcm_server", "PVT.flag_rtcm_tty_port", "PVT.flag_nmea_tty_port", "PVT.enable_monitor_ephemeris"),
    *(
        f"{block}.enable_monitor"
        for block in ("PVT", "Monitor", "AcquisitionMonitor", "TrackingMonitor", "NavDataMonitor")
    ),
)
RECEIVER = {
    "SignalSource.implementation": "File_Signal_Source",
    "SignalSource.item_type": "gr_complex",
    "SignalConditioner.implementation": "Pass_Through",
    "Channels_1C.count": 1,
    "Channels.in_acquisition": 1,
    "Channel.signal": "1C",
    "Acquisition_1C.implementation": "GPS_L1_CA_PCPS_Acquisition",
    "Tracking_1C.implementation": "GPS_L1_CA_DLL_PLL_Tracking",
    "TelemetryDecoder_1C.implementation": "GPS_L1_CA_Telemetry_Decoder",
    "Observables.implementation": "Hybrid_Observables",
    "PVT.implementation": "RTKLIB_PVT",
}


def run(samples: Path, rate: float, settings: dict) -> str:
    """Return what it prints. `settings` adds to those of a plain GPS L1 C/A receiver."""
    source = {"SignalSource.filename": samples.name, "SignalSource.sampling_frequency": round(rate)}
    keys = (
        RECEIVER | source | {"GNSS-SDR.internal_fs_sps": round(rate)} | settings | dict.fromkeys(SWITCHED_OFF, "false")
    )
    lines = "".join(f"{key}={value}\n" for key, value in keys.items())
    samples.with_name("receiver.conf").write_text(f"[GNSS-SDR]\n{lines}", encoding="utf-8")
    command = ["gnss-sdr", "--config_file=receiver.conf", "--log_dir=.", "--keyboard=false"]
    return subprocess.run(command, cwd=samples.parent, capture_output=True, text=True, check=True).stdout
