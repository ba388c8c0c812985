"""Reading waveforms straight from a shard's Parquet pages.

A Parquet reader decodes two list levels for every sample, which takes longer than reading the samples. In a list of
fixed size without nulls the levels say nothing, and an uncompressed page ends with its values as plain float32.
"""

import re
from typing import BinaryIO

import numpy as np
import pyarrow.parquet as pq

_VARINT = rb"[\x80-\xff]{0,4}[\x00-\x7f]"
_HEADER = re.compile(  # in Thrift's compact encoding
    rb"\x15\x06\x15%b\x15(%b)" % (_VARINT, _VARINT)  # a version 2 data page, and its two sizes
    + rb"\x5c\x15(%b)\x15\x00\x15%b\x15\x00" % (_VARINT, _VARINT)  # its values, no nulls, its rows, PLAIN
    + rb"\x15%b\x15%b\x12(?:\x1c\x00)?\x00\x00" % (_VARINT, _VARINT)  # the levels' sizes, and no statistics
)
_LONGEST_HEADER = 64


def _number(varint: bytes) -> int:
    return sum((byte & 0x7F) << 7 * place for place, byte in enumerate(varint)) // 2  # zigzag, and never negative


def plain_samples(file: BinaryIO, chunk: pq.ColumnChunkMetaData, size: int) -> np.ndarray | None:
    """Read the `size` values of one column of one row group. Return None unless `write_shard` laid them out."""
    if (chunk.compression, chunk.physical_type, chunk.num_values) != ("UNCOMPRESSED", "FLOAT", size):
        return None
    samples, done, position = np.empty(size, "<f4"), 0, chunk.data_page_offset
    while done < size:
        file.seek(position)
        if not (header := _HEADER.match(file.read(_LONGEST_HEADER))):
            return None
        page_bytes, count = map(_number, header.groups())
        position += header.end() + page_bytes
        if not 0 < 4 * count <= page_bytes:
            return None
        file.seek(position - 4 * count)
        if file.readinto(samples[done : done + count]) != 4 * count:  # type: ignore[attr-defined]
            return None
        done += count
    return samples
