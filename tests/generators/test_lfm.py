"""Stored rows against the formula, in plain NumPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import rfibench

CLASSES = ("DDJ", "VDJ", "DFTJ", "ISDJ", "ISRJ", "ISLJ")


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return [
        rfibench.build_dataset(size=1200, shifts=shifts, out=tmp_path_factory.mktemp("lfm")).folder
        for shifts in (False, True)
    ]


def read(folder, split):
    return pd.read_parquet(sorted(folder.glob(f"data/{split}-*")))


@pytest.fixture(scope="module")
def rows(folders):
    return read(folders[0], "train")


def rebuild(row):
    """The noise-free signal, and where anything is on."""

    def chirp(u):
        turns = -row.bandwidth_hz / 2 * u + row.bandwidth_hz / (2 * row.duration_s) * u**2
        return np.exp(2j * np.pi * turns) * ((u >= 0) & (u < row.duration_s))

    u = np.arange(4096) / row.sample_rate_hz - row.start_s
    parts = [np.exp(1j * row.echo_phase_rad) * chirp(u)]
    for delay_s, phase_rad in zip(row.delays_s, row.phases_rad, strict=True):
        gate = 1 if np.isnan(row.slice_period_s) else (u - delay_s) % row.slice_period_s < row.slice_width_s
        parts.append(
            10 ** (row.jsr_db / 20)
            * np.exp(1j * phase_rad + 2j * np.pi * row.doppler_hz * (u - delay_s))
            * gate
            * chirp(u - delay_s)
        )
    return row.echo_amplitude * np.sum(parts, axis=0), np.any(parts, axis=0)


def samples(rows):
    return np.stack(rows.i) + 1j * np.stack(rows.q)


def signals(rows):
    return np.stack([rebuild(row)[0] for row in rows.itertuples()])


@pytest.mark.parametrize("name", CLASSES)
def test_what_is_left_is_white_gaussian_noise_of_power_one(rows, name):
    chosen = rows[rows.label == CLASSES.index(name)]
    noise = samples(chosen) - signals(chosen)
    assert np.mean(np.abs(noise) ** 2) == pytest.approx(1, abs=0.006)
    assert np.mean(np.abs(noise) ** 2, axis=1) == pytest.approx(1, abs=0.08)
    assert np.abs(noise).max() < 4.5
    assert stats.kstest(noise.real.ravel(), stats.norm(0, 0.5**0.5).cdf).pvalue > 1e-4
    assert np.mean(np.abs(np.fft.fft(noise.reshape(-1, 64))) ** 2, axis=0) / 64 == pytest.approx(1, abs=0.05)


def test_snr_matches_its_label(rows):
    for row in rows.itertuples():
        signal, on = rebuild(row)
        assert 10 * np.log10(np.mean(np.abs(signal[on]) ** 2)) == pytest.approx(row.snr_db, abs=1e-6)
        assert 10 * np.log10(np.mean(np.abs(signal) ** 2)) == pytest.approx(row.snr_record_db, abs=1e-6)


def assert_uniform(values, low, high):
    assert low <= np.min(values) <= np.max(values) <= high
    assert stats.kstest(values, "uniform", (low, high - low)).pvalue > 1e-4


def test_shared_ranges(rows):
    assert_uniform(rows.start_s, 0, 2048 / 25e6)
    assert_uniform(rows.jsr_db, 0, 10)
    assert_uniform(rows.echo_phase_rad, 0, 2 * np.pi)
    assert_uniform([phases[0] for phases in rows.phases_rad], 0, 2 * np.pi)


@pytest.mark.parametrize(("name", "copies"), list(zip(CLASSES, [{1}, {1}, {3, 4}, {1}, {2, 3}, {3, 4}], strict=True)))
def test_class_ranges(rows, name, copies):
    chosen = rows[rows.label == CLASSES.index(name)]
    assert set(map(len, chosen.delays_s)) == copies
    assert chosen.slice_period_s.isna().all() == (not name.startswith("IS"))
    assert (chosen.doppler_hz == 0).all() == (name != "VDJ")
    if name in ("DDJ", "DFTJ"):
        assert_uniform(np.concatenate(list(chosen.delays_s)), 10e-6, 30e-6)
        assert all(len(set(phases)) == len(phases) for phases in chosen.phases_rad)
    elif name == "VDJ":
        assert_uniform(chosen.doppler_hz, -5e6, 5e6)
        assert not np.concatenate(list(chosen.delays_s)).any()
    else:
        assert_uniform(chosen.slice_period_s, 2e-6, 3e-6)
        for row in chosen.itertuples():
            k, width_s = np.arange(len(row.delays_s)), row.slice_period_s / (len(row.delays_s) + 1)
            assert row.slice_width_s == width_s
            assert row.delays_s == pytest.approx(width_s + k * (width_s + row.slice_period_s * (name == "ISLJ")))
            assert len(set(row.phases_rad)) == 1


def test_no_two_rows_are_alike(folders):
    other = rfibench.build_dataset(size=40, seed=1, out="other").folder
    everything = pd.concat([pd.read_parquet(folder / "data") for folder in (folders[0], other)])
    assert everything.start_s.is_unique
    assert len({record[-8:].tobytes() for record in everything.i}) == len(everything)


class TestShifts:
    @pytest.fixture
    def base(self, folders):
        return read(folders[0], "test")

    def test_they_keep_the_rows_of_test(self, folders, base):
        columns, paths = ["id", "label", "snr_db", "start_s", "jsr_db"], list(folders[1].glob("data/*"))
        assert len(paths) == 10
        for path in paths:
            shifted = pd.read_parquet(path)
            assert shifted[columns].equals(base[columns])
            assert not np.allclose(samples(shifted), samples(base), atol=0.01)

    def test_waveform_has_another_chirp_over_the_same_noise(self, folders, base):
        shifted = read(folders[1], "waveform_severe")
        assert (shifted.duration_s[0], shifted.bandwidth_hz[0]) == (30e-6, 12e6)
        assert np.abs(samples(shifted) - signals(shifted) - samples(base) + signals(base)).max() < 1e-4

    def test_multipath_adds_late_paths_and_keeps_the_mean_energy(self, folders, base):
        clean = signals(base)
        spread = samples(read(folders[1], "multipath_severe")) - samples(base) + clean
        assert np.mean(np.sum(np.abs(spread) ** 2, axis=1) / np.sum(np.abs(clean) ** 2, axis=1)) == pytest.approx(
            1, abs=0.05
        )
        (first, shifted_first), (last, shifted_last) = (
            [(np.abs(x[:, ::way]) > 1e-3).argmax(axis=1) for x in (clean, spread)] for way in (1, -1)
        )
        assert np.array_equal(first, shifted_first)
        assert np.all((last > shifted_last) & (last - shifted_last <= 76))

    def test_oscillator_offsets_the_carrier_within_its_range(self, folders, base):
        clean = signals(base)
        turned = (samples(read(folders[1], "oscillator_mild")) - samples(base) + clean) * clean.conj()
        offsets_hz = np.angle(np.sum(turned[:, 100:] * turned[:, :-100].conj(), axis=1)) / (2 * np.pi * 100) * 25e6
        assert np.std(offsets_hz) == pytest.approx(20e3 / 3**0.5, rel=0.15)

    def test_front_end_gives_two_bits_and_a_narrower_band(self, folders):
        shifted = read(folders[1], "front_end_severe")
        assert all(len(np.unique(record)) == 4 for record in shifted.i)
        spectrum = np.mean(np.abs(np.fft.fft(samples(shifted[shifted.snr_db < 0]).reshape(-1, 32))) ** 2, axis=0)
        assert spectrum[16] < spectrum[2] / 8

    def test_impulsive_noise_has_the_same_power(self, folders):
        shifted = read(folders[1], "impulsive_severe")
        noise = samples(shifted) - signals(shifted)
        assert np.mean(np.abs(noise) ** 2) == pytest.approx(1, abs=0.05)
        assert stats.kurtosis(noise.real.ravel()) > 100
