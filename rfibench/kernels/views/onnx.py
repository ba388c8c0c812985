"""The monitor's views in ONNX's standard operators, for records of any length.

onnxruntime's own DFT is slow, so each transform is a few matrix products. A complex signal is two planes.
"""

import math
from typing import Any

import numpy as np
from onnx import GraphProto, TensorProto, helper, numpy_helper

from rfibench.kernels.views import AXIS, FRAME, NODE_PREFIX, POINTS, SAMPLES, SHAPES

RADIX = 16  # 4,096 points are three stages of this many


def _rotation(turns: np.ndarray) -> np.ndarray:
    """The complex matrices exp(-j 2π turns) as real ones, with axes (..., row, part, part, column)."""
    cosine, sine = np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)
    return np.stack([np.stack([cosine, sine], axis=-2), np.stack([-sine, cosine], axis=-2)], axis=-3)


class _Graph:
    """Collects nodes. An input of `op` is the name of a value, or a constant."""

    def __init__(self) -> None:
        self.proto = GraphProto()
        self._constants: dict[bytes, str] = {}

    def op(self, kind: str, *inputs: Any, out: str | None = None, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(np.asarray(each)) for each in inputs]
        name = f"{NODE_PREFIX}{len(self.proto.node)}"
        self.proto.node.append(helper.make_node(kind, names, [out or name], name, **attributes))
        return out or name

    def _constant(self, values: np.ndarray) -> str:
        tensor = numpy_helper.from_array(values.astype(np.float32 if values.dtype.kind == "f" else np.int64))
        if (key := tensor.SerializeToString()) not in self._constants:
            tensor.name = self._constants[key] = f"{NODE_PREFIX}constant-{len(self._constants)}"
            self.proto.initializer.append(tensor)
        return self._constants[key]

    def slice(self, x: str, start: int, stop: int | str, axis: int = -1) -> str:
        return self.op("Slice", x, [start], stop if isinstance(stop, str) else [stop], [axis])

    def planes(self, x: str) -> tuple[str, str]:
        return self.slice(x, 0, 1, axis=1), self.slice(x, 1, 2, axis=1)

    def power(self, x: str) -> str:
        """The sum of the squares of two planes."""
        return self.op("Add", *(self.op("Mul", plane, plane) for plane in self.planes(x)))

    def means(self, x: str, planes: int) -> str:
        """Average each run of eight."""
        runs = self.op("MatMul", self.op("Reshape", x, [-1, 128]), np.kron(np.eye(16), np.full((8, 1), 1 / 8)))
        return self.op("Reshape", runs, [-1, planes, AXIS])

    def peaks(self, x: str, size: int) -> str:
        """Take the largest of each run of `size`."""
        columns = self.op("Transpose", self.op("Reshape", x, [-1, AXIS, size]), perm=[0, 2, 1])
        return self.op("ReduceMax", columns, [1])

    def log(self, x: str, floor: float, scale: float) -> str:
        return self.op("Mul", self.op("Log", self.op("Add", x, floor)), scale)

    def power_spectrum(self, x: str, planes: int) -> str:
        """From (batch, planes, 4096) to (batch, 1, bins). A real signal's bins end a little after the middle one.

        With n = 256 a + 16 b + c and k = u + 16 v + 256 w, the stages turn a into u, b into v, and c into w. The
        digits change places in two simple steps, which onnxruntime takes much faster than one that reverses all.
        """
        digit, kept = np.arange(RADIX), RADIX if planes == 2 else RADIX // 2 + 1
        first = _rotation(np.outer(digit, digit) / RADIX)[:, :, :planes].reshape(2 * RADIX, -1)
        x = self.op("MatMul", first, self.op("Reshape", x, [-1, planes * RADIX, RADIX**2]))
        low_bins = digit[:, None, None] + RADIX * digit[:, None]  # u + 16 v
        second = _rotation(low_bins * digit / RADIX**2).reshape(RADIX, 2 * RADIX, 2 * RADIX)
        x = self.op("MatMul", second, self.op("Reshape", x, [-1, RADIX, 2 * RADIX, RADIX]))
        x = self.op("Transpose", self.op("Reshape", x, [-1, RADIX, RADIX, 2 * RADIX]), perm=[0, 2, 1, 3])
        # The last twiddles depend on both u and v. Their cosines and sines are applied apart, and the matrix that
        # follows the sines holds the quarter turn.
        x = self.op("Reshape", x, [-1, RADIX**2, 2 * RADIX])
        angles = 2 * np.pi * np.outer(np.arange(RADIX**2), np.tile(digit, 2)) / POINTS
        parts = []
        for twiddles, turns in ((np.cos(angles), 0.0), (np.sin(angles), 0.25)):
            third = _rotation(np.outer(digit[:kept], digit) / RADIX + turns).transpose(1, 0, 2, 3).reshape(2 * kept, -1)
            parts.append(self.op("MatMul", self.op("Mul", x, twiddles), third.T))
        x = self.op("Add", *parts)
        x = self.op("MatMul", self.op("Mul", x, x), np.tile(np.eye(kept), (2, 1)))
        x = self.op("Transpose", x, perm=[0, 2, 1])
        return self.op("Reshape", x, [-1, 1, kept * RADIX**2])

    def repeated(self, x: str, period: str, count: int, axis: int) -> str:
        """The first `period` values along an axis, again and again until there are `count`."""
        return self.op("Gather", x, self.op("Mod", np.arange(count), period), axis=axis)


def _taper(graph: _Graph, frames: str, count: str) -> str:
    """Hann's window, which is sin², over a record of so many frames and samples, and zeros after it.

    Sines are slow, so they come from the angle at each frame's start and the angle within a frame, by
    sin(a + b) = sin a cos b + cos a sin b.
    """
    op, place, quarter_turn = graph.op, np.arange(FRAME), np.array([[0], [math.pi / 2]])
    steps, inside = op("Div", place * math.pi, count), op("Cast", op("Less", place, frames), to=TensorProto.FLOAT)
    starts = op("Mul", op("Sin", op("Add", op("Mul", steps, float(FRAME)), quarter_turn)), inside)
    within = op("Sin", op("Add", steps, quarter_turn[::-1]))
    sine = op("Reshape", op("Gemm", starts, within, transA=1), [POINTS])
    return op("Mul", op("Mul", sine, sine), op("Sqrt", op("Div", 8 / 3, count)))


def views_graph(records: str) -> GraphProto:
    """Nodes from the value named `records`, of shape (batch, 2, samples), to those named in `SHAPES` and `SAMPLES`."""
    graph, (frequency, lag, time, image, shortness) = _Graph(), SHAPES
    op = graph.op
    samples = op("Shape", records, start=2)
    op("Cast", samples, to=TensorProto.FLOAT, out=SAMPLES)
    frames = op("Div", op("Min", samples, [POINTS]), [FRAME])
    length = op("Mul", frames, [FRAME])
    count = op("Cast", length, to=TensorProto.FLOAT)

    x = graph.slice(records, 0, length)
    x = op("Sub", x, op("ReduceMean", x, [2]))
    norm = op("Sqrt", op("ReduceSum", op("Mul", x, x), [1, 2]))
    x = op("Mul", x, op("Div", op("Sqrt", count), op("Max", norm, 1e-30)))
    x = op("Pad", x, op("Concat", [0] * 5, op("Sub", [POINTS], length), axis=0))
    i, q = graph.planes(x)
    i_squared, q_squared = op("Mul", i, i), op("Mul", q, q)
    envelope = op("Add", i_squared, q_squared)

    taper = _taper(graph, frames, count)
    squared = op("Concat", op("Sub", i_squared, q_squared), op("Mul", op("Add", i, i), q), axis=1)
    spectra = [graph.power_spectrum(op("Mul", signal, taper), 2) for signal in (x, squared)]
    rows = op("Concat", *(row for bins in spectra for row in (graph.means(bins, 1), graph.peaks(bins, 8))), axis=1)
    rows = graph.log(rows, 1e-4, 1 / 3)
    op("Concat", graph.slice(rows, AXIS // 2, AXIS), graph.slice(rows, 0, AXIS // 2), axis=2, out=frequency)

    signals = op("Mul", spectra[0], POINTS**-0.5), op("Mul", op("Sub", envelope, 1.0), taper)
    lags = [graph.slice(graph.power_spectrum(signal, 1), 1, POINTS // 2 + 1) for signal in signals]
    rows = op("Concat", *(row for bins in lags for row in (graph.slice(bins, 0, AXIS), graph.peaks(bins, 4))), axis=1)
    batch = op("Shape", records, end=1)
    ramp = op("Expand", np.log(np.arange(1, AXIS + 1)) / 3 - 1, op("Concat", batch, [1, AXIS], axis=0))
    op("Concat", graph.log(rows, 0.01, 1 / 3), ramp, axis=1, out=lag)

    next_i, next_q = (op("Pad", plane, [0, 0, -1, 0, 0, 1]) for plane in (i, q))
    along = op("Add", op("Mul", next_i, i), op("Mul", next_q, q))
    across = op("Sub", op("Mul", next_q, i), op("Mul", next_i, q))
    level = graph.means(envelope, 1)
    weight = op("Div", 2.0, op("Add", level, 0.25))
    turning = (op("Mul", graph.means(part, 1), weight) for part in (along, across))
    rows = op("Concat", graph.log(level, 1e-3, 1 / 2), *turning, axis=1)
    op("Identity", graph.repeated(rows, op("Sub", op("Div", length, [8]), [1]), AXIS - 1, axis=2), out=time)

    place = np.arange(FRAME)
    frame_taper = np.hamming(FRAME + 1)[:-1] * math.sqrt(2.5 / FRAME) * (-1) ** place
    dft = (_rotation(np.outer(place, place) / FRAME) * frame_taper).transpose(1, 2, 3, 0).reshape(2, 2 * FRAME, FRAME)
    side_by_side = op("Concat", *(op("Reshape", plane, [-1, 1, POINTS // FRAME, FRAME]) for plane in (i, q)), axis=3)
    parts = (op("MatMul", side_by_side, matrix) for matrix in dft)
    power = op("Add", *(op("Mul", part, part) for part in parts))
    op("Log", op("Add", graph.repeated(power, frames, POINTS // FRAME, axis=2), 0.03), out=image)

    halvings = op("Div", op("Log", op("Div", float(POINTS), count)), math.log(2))
    op("Expand", halvings, op("Concat", batch, [1], axis=0), out=shortness)
    return graph.proto
