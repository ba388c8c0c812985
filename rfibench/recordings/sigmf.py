"""SigMF: metadata, and the file of samples that it describes."""

import bisect
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import PureWindowsPath
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from rfibench.errors import RfibenchError
from rfibench.files import parse_json
from rfibench.recordings.archives import find_beside
from rfibench.recordings.file import File, printable
from rfibench.recordings.flags import Flags, parse_time
from rfibench.recordings.foreign import is_lfs_pointer, refuse_foreign
from rfibench.recordings.names import ENDINGS
from rfibench.recordings.plausibility import choose_format, probe
from rfibench.recordings.raw import raw_reader, whole_samples
from rfibench.recordings.recording import Annotation, Capture, Read, Recording
from rfibench.recordings.sample_format import SampleFormat

META, DATA = ".sigmf-meta", ".sigmf-data"
RAW_ENDINGS = (".bin", ".dat", ".iq", ".raw", "", *ENDINGS)
WHEREABOUTS = ("core:dataset", "core:metadata_only")
IF_FREQUENCY = "rfibench:if_frequency"  # SigMF has no key of its own for where the band's centre lies.
SHORT_CAPTURE = 4096  # Some recorders start a capture with every packet. Those that follow on are joined.
LONGEST_OLD_LABEL = 64
LARGEST = 2**62


class _Part(BaseModel):
    model_config = ConfigDict(alias_generator="core:{}".format, allow_inf_nan=False, defer_build=True)


class _Global(_Part):
    datatype: str
    sample_rate: float | None = None
    num_channels: int = Field(1, ge=1, le=1024)
    dataset: str | None = None
    offset: int = Field(0, ge=0)
    trailing_bytes: int = Field(0, ge=0)
    sha512: str | None = None
    recorder: Any = None
    if_frequency: float | None = Field(None, alias=IF_FREQUENCY)


class _Capture(_Part):
    sample_start: int = Field(0, ge=0, le=LARGEST)
    frequency: float | None = None
    datetime: str | None = None
    header_bytes: int = Field(0, ge=0, le=LARGEST)


class _Annotation(_Part):
    sample_start: int = Field(ge=0, le=LARGEST)
    sample_count: int | None = Field(None, ge=0, le=LARGEST)
    label: str | None = None
    description: Any = None


class _Metadata(BaseModel):
    model_config = ConfigDict(defer_build=True)

    settings: _Global = Field(alias="global")
    captures: list[_Capture] = Field(default_factory=list)
    annotations: list[_Annotation] = Field(default_factory=list)


def _text(meta: File) -> str:
    if is_lfs_pointer(meta.head()):
        refuse_foreign(meta, meta.head())
    return meta.document().decode("utf-8-sig", "replace")


def _dataset_name(meta: File, settings: _Global) -> str:
    return PureWindowsPath((settings.dataset or "").replace("\0", "")).name or meta.location.stem + DATA


def _find_data(meta: File, settings: _Global) -> File | None:
    """Metadata that names no file may also lie beside a raw one of its own name."""
    raw = (meta.beside(meta.location.stem + ending) for ending in RAW_ENDINGS if not settings.dataset)
    return find_beside(meta, _dataset_name(meta, settings)) or next(filter(None, raw), None)


def data_file(meta: File) -> File | None:
    return _find_data(meta, parse_json(_Metadata, _text(meta), meta).settings)


def metadata_for(file: File, search: bool = False) -> File | None:
    """The metadata of the same name beside a file of samples, or with `search` any there that names the file."""
    for name in (file.location.stem + META, file.name + META):
        if (meta := find_beside(file, name)) and (data_file(meta) or file).name == file.name:
            return meta
    for meta in map(File.on_disk, sorted(file.path.parent.glob("*" + META)) if search and file.is_on_disk else ()):
        with suppress(RfibenchError):
            if (data := data_file(meta)) and data.name == file.name:
                return meta
    return None


def open_sigmf(meta: File, flags: Flags, data: File | None = None) -> Iterator[Recording]:
    """Each channel is a stream, but two real ones are I and Q, as sigmf_convert writes them, unless flags say not."""
    metadata = parse_json(_Metadata, text := _text(meta), meta)
    settings = metadata.settings
    data = data or _find_data(meta, settings)
    if data is None:
        raise RfibenchError(f"{meta} has no samples beside it: {printable(_dataset_name(meta, settings))} is missing.")
    segments = sorted(metadata.captures, key=lambda each: each.sample_start) or [_Capture.model_validate({})]
    header = segments[0].header_bytes
    if not header:
        refuse_foreign(data, data.head())
    stated, channels = SampleFormat.parse(settings.datatype), settings.num_channels
    is_from_wav = "WAV converter" in str(settings.recorder)
    if (channels, stated.channels) == (2, 1) and (is_from_wav or (flags.stream, flags.if_frequency_hz) == (None, None)):
        stated, channels = replace(stated, channels=2), 1
    n_bytes = max(data.size - sum(each.header_bytes for each in segments) - settings.trailing_bytes, 0)
    # Headers among the samples, or channels with gains of their own, would mislead the check.
    checkable = channels == 1 and not any(each.header_bytes for each in segments[1:])
    form = choose_format(meta, stated, flags, probe(data, header, n_bytes) if checkable else [])
    length = whole_samples(meta, form, n_bytes) // channels
    if not flags.trusted:
        _require_whole(meta, data, metadata, length, header, n_bytes)
    starts = [min(max(each.sample_start - settings.offset, 0), length) for each in segments]
    captures = _captures(meta, segments, starts, length, settings.sample_rate)
    if if_hz := settings.if_frequency:
        captures = [
            each._replace(centre_frequency_hz=(hz := each.centre_frequency_hz) and hz + if_hz) for each in captures
        ]
    annotations = _annotations(metadata, captures)
    source = json.loads(text)
    source["global"] = {key: value for key, value in source["global"].items() if key not in WHEREABOUTS}
    if data.is_on_disk:
        source["global"]["core:dataset"] = printable(data.name)
    if form != stated:
        source["global"] |= {"core:datatype": form.name, "core:num_channels": channels}
    for channel in range(channels):
        yield Recording(
            file=data,
            datatype=form.name,
            sample_rate_hz=settings.sample_rate or 0,
            length=length,
            read=_reader(data, form, segments, [0, *starts[1:], length], channel, channels),
            captures=lambda: captures,
            if_frequency_hz=if_hz,
            stream=str(channel) if channels > 1 else None,
            annotations=lambda: annotations,
            sigmf=source,
        )


def _require_whole(meta: File, data: File, metadata: _Metadata, length: int, header: int, n_bytes: int) -> None:
    way_out = "fetch it again, or add --trust-flags to read what is there"
    ends = [each.sample_start + (each.sample_count or 0) for each in metadata.annotations]
    if (end := max([0, *ends, *(each.sample_start for each in metadata.captures)]) - metadata.settings.offset) > length:
        raise RfibenchError(f"{data} is cut short: it has {length:,} samples, and {meta} counts {end:,}; {way_out}.")
    if checksum := metadata.settings.sha512:
        # Writers differ on whether the checksum covers headers.
        spans = dict.fromkeys([(0, data.size), (min(header, data.size), min(header + n_bytes, data.size))])
        if checksum.strip().lower() not in (data.digest("sha512", *span) for span in spans):
            raise RfibenchError(f"{data} is cut short or damaged: it fails the checksum in {meta}; {way_out}.")


def _captures(
    meta: File, segments: list[_Capture], starts: list[int], length: int, rate_hz: float | None
) -> list[Capture]:
    captures = [Capture(0, starts[0])] if starts[0] else []
    for segment, start, stop in zip(segments, starts, [*starts[1:], length], strict=True):
        time = parse_time(segment.datetime, f"core:datetime in {meta}") if segment.datetime else None
        own = Capture(start, stop, time, segment.frequency)
        if captures and stop - start < SHORT_CAPTURE and _follows_on(captures[-1], own, segment, rate_hz):
            captures[-1] = captures[-1]._replace(stop=stop)
        elif stop > start:
            captures.append(own)
    return captures or [Capture(0, 0)]


def _follows_on(last: Capture, capture: Capture, segment: _Capture, rate_hz: float | None) -> bool:
    if capture.centre_frequency_hz not in (None, last.centre_frequency_hz):
        return False
    if not (capture.time and last.time and rate_hz):
        return capture.time is None and segment.header_bytes > 0
    with suppress(OverflowError):
        gap = capture.time - last.time - timedelta(seconds=(capture.start - last.start) / rate_hz)
        return abs(gap) <= timedelta(microseconds=2)
    return False


def _annotations(metadata: _Metadata, captures: list[Capture]) -> list[Annotation]:
    """One without a count ends with its capture. Before SigMF had core:label, labels were descriptions."""
    labels = [each.label or "" for each in metadata.annotations]
    if not any(labels):
        descriptions = (each.description for each in metadata.annotations)
        labels = [each if isinstance(each, str) and len(each) <= LONGEST_OLD_LABEL else "" for each in descriptions]
    found, stops = [], [each.stop or 0 for each in captures]
    for each, label in zip(metadata.annotations, labels, strict=True):
        start = each.sample_start - metadata.settings.offset
        own_stop = stops[min(bisect.bisect_right(stops, start), len(stops) - 1)]
        stop = own_stop if each.sample_count is None else min(start + each.sample_count, stops[-1])
        if start < stops[-1]:
            found.append(Annotation(label, start, stop))
    return found


def _reader(
    data: File, form: SampleFormat, segments: list[_Capture], edges: list[int], channel: int, channels: int
) -> Read:
    """Each capture's samples follow its own header, and hold the channels in turn."""
    headers = np.cumsum([each.header_bytes for each in segments]).tolist()

    def read(start: int, stop: int | None, block: int) -> Iterator[np.ndarray]:
        stop = edges[-1] if stop is None else stop
        while start < stop:
            skipped = headers[bisect.bisect_right(edges, start) - 1]
            end = min(edges[bisect.bisect_right(headers, skipped)], stop)
            whole = max(block // channels, 1) * channels
            for values in raw_reader(data, form, skipped, 0)(start * channels, end * channels, whole):
                yield np.ascontiguousarray(values[channel::channels])
            start = end

    return read
