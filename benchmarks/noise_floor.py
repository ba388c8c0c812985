"""The floor for build-dataset: draw as much NumPy noise on all cores, hash it, and write it to Parquet."""

import hashlib
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

ROWS, SHARD, BLOCK, LENGTH = 27_300, 2048, 256, 4096
SCHEMA = pa.schema([(name, pa.list_(pa.float32(), LENGTH)) for name in "iq"])


def write_shard(start):
    random, hasher, rows = np.random.default_rng(start), hashlib.sha256(), min(SHARD, ROWS - start)
    with pq.ParquetWriter(
        Path(sys.argv[1]) / f"{start}.parquet", SCHEMA, compression="none", use_dictionary=False
    ) as writer:
        for done in range(0, rows, BLOCK):
            noise = random.standard_normal((2, min(BLOCK, rows - done) * LENGTH), np.float32)
            hasher.update(noise)
            writer.write_batch(
                pa.record_batch([pa.FixedSizeListArray.from_arrays(part, LENGTH) for part in noise], SCHEMA)
            )
    return hasher.digest()


Path(sys.argv[1]).mkdir()
with ThreadPoolExecutor(os.cpu_count()) as pool:
    list(pool.map(write_shard, range(0, ROWS, SHARD)))
