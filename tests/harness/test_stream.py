import multiprocessing
import subprocess
import sys
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import rfibench

TWO_RANKS = """
import sys, torch, rfibench
from itertools import islice
if __name__ == "__main__":
    rank, records = int(sys.argv[1]), rfibench.stream()
    from torch.testing._internal.distributed.fake_pg import FakeStore
    torch.distributed.init_process_group("fake", rank=rank, world_size=2, store=FakeStore())
    loader = torch.utils.data.DataLoader(records, 8, num_workers=1, multiprocessing_context=sys.argv[2])
    for _ in range(2):
        print(*next(iter(loader))[0][:, 0, 0].tolist())
"""


def noise_of(batches):
    """The last samples of an lfm record hold noise alone, so equal rows show even under another label or SNR."""
    return [record[0, -8:].numpy().tobytes() for iq, _ in batches for record in iq]


def test_no_row_repeats_across_workers_passes_ranks_or_stored_splits(tiny, monkeypatch):
    multiprocessing.set_forkserver_preload(["rfibench.harness.stream"])  # Otherwise each worker imports torch anew.
    seen = noise_of((torch.from_numpy(tiny.load(split).iq), None) for split in tiny.manifest.rows)
    for rank in "01":
        monkeypatch.setenv("RANK", rank)
        records = rfibench.stream(snr="-10:20:10")
        for workers in (0, 2, 2, 1):
            seen += noise_of(islice(DataLoader(records, 100, num_workers=workers), 6))
    assert len(set(seen)) == len(seen) == 224 + 2 * 4 * 600


def test_a_spawned_worker_knows_its_rank_and_its_pass():
    Path("train.py").write_text(TWO_RANKS)
    ranks = [subprocess.check_output([sys.executable, "train.py", *how]) for how in (("0", "fork"), ("1", "spawn"))]
    assert len(set(b" ".join(ranks).split())) == 32


def test_the_seed_fixes_the_records():
    first, again, other = (noise_of([next(iter(DataLoader(rfibench.stream(seed=seed), 4)))]) for seed in (1, 1, 2))
    assert first == again
    assert set(first).isdisjoint(other)


def test_records_follow_the_suite_and_their_labels(repository):
    iq, labels = next(iter(DataLoader(rfibench.stream(snr="10"), 1200)))
    assert (iq.shape, iq.dtype) == ((1200, 2, 4096), torch.float32)
    assert np.bincount(labels) == pytest.approx([200] * 6, abs=50)
    model = rfibench.load_model(repository / "leaderboard/weights/lfm-v1/matched-cnn-compact.safetensors")
    with torch.no_grad():
        assert (model(iq[:200]).argmax(1) == labels[:200]).float().mean() > 0.98


def test_gnss_streams_too():
    records = rfibench.stream("gnss")
    assert {records.task.classes[label] for _, label in islice(records, 200)} == set(records.task.classes)
