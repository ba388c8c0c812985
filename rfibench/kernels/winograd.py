"""Wide 3 x 3 convolutions by Winograd's F(4 x 4, 3 x 3), for training in float32 on a CPU.

Each 4 x 4 tile of the output is Aᵀ [(G w Gᵀ) ⊙ (Bᵀ x B)] A, for the 6 x 6 tile x of the input. Summed over channels,
that is 36 matrix products with a quarter of the multiplications.
"""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor, nn

from rfibench.dsp.jit import inline, kernel
from rfibench.kernels.buffers import applies, launch
from rfibench.kernels.lanes import WIDTH, Lanes, load, store

NARROWEST, SMALLEST_SIDE = 64, 7  # Below these, the transforms cost more than they save.
GAINS = torch.backends.cpu.get_cpu_capability() != "AVX512"  # With those instructions, torch's own are as fast.
TILES_AT_ONCE = 384  # for the narrowest layer, so that the transformed tiles stay in cache
_G = torch.tensor([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
FILTER_TRANSFORM = torch.kron(_G, _G)


@inline
def _column(tile: np.ndarray, k: int) -> tuple[Lanes, ...]:
    upper = load(tile, (0, k, 0)), load(tile, (1, k, 0)), load(tile, (2, k, 0))
    return (*upper, load(tile, (3, k, 0)), load(tile, (4, k, 0)), load(tile, (5, k, 0)))


@inline
def _spread(x: tuple[Lanes, ...], gradient: bool) -> tuple[Lanes, ...]:
    """Compute Bᵀ x, or for a gradient, A times the inner four values."""
    if gradient:
        even, odd, far_even, far_odd = x[1] + x[3], x[2] + x[4], x[1] + 4.0 * x[3], 2.0 * x[2] + 8.0 * x[4]
        return x[1], even + odd, even - odd, far_even + far_odd, far_even - far_odd, x[4]
    even, odd, far_even, far_odd = x[4] - 4.0 * x[2], x[3] - 4.0 * x[1], x[4] - x[2], 2.0 * (x[3] - x[1])
    first, last = 4.0 * x[0] - 5.0 * x[2] + x[4], 4.0 * x[1] - 5.0 * x[3] + x[5]
    return first, even + odd, even - odd, far_even + far_odd, far_even - far_odd, last


@inline
def _collect(m: tuple[Lanes, ...]) -> tuple[Lanes, ...]:
    """Compute Aᵀ m."""
    even, odd, far_even, far_odd = m[1] + m[2], m[1] - m[2], m[3] + m[4], m[3] - m[4]
    return m[0] + even + far_even, odd + 2.0 * far_odd, even + 4.0 * far_even, odd + 8.0 * far_odd + m[5]


@kernel
def _row_to_tiles(images: np.ndarray, tiles: np.ndarray, image: int, row: int, gradient: bool) -> None:
    _, height, width, channels = images.shape
    patch, half = np.empty((6, 6, WIDTH), np.float32), np.empty((6, 6, WIDTH), np.float32)
    for column in range(tiles.shape[4]):
        for channel in range(0, channels, WIDTH):
            for j in range(6):
                for k in range(6):
                    y, x = 4 * row + j - 1, 4 * column + k - 1
                    if 0 <= y < height and 0 <= x < width:
                        store(patch, (j, k, 0), load(images, (image, y, x, channel)))
                    else:
                        store(patch, (j, k, 0), 0.0)
            for k in range(6):
                for j, value in enumerate(_spread(_column(patch, k), gradient)):
                    store(half, (k, j, 0), value)
            for j in range(6):
                for k, value in enumerate(_spread(_column(half, j), gradient)):
                    store(tiles, (j, k, image, row, column, channel), value)


@kernel
def _row_from_tiles(images: np.ndarray, tiles: np.ndarray, image: int, row: int) -> None:
    _, height, width, channels = images.shape
    patch, half = np.empty((6, 6, WIDTH), np.float32), np.empty((6, 4, WIDTH), np.float32)
    for column in range(tiles.shape[4]):
        for channel in range(0, channels, WIDTH):
            for k in range(6):
                for j in range(6):
                    store(patch, (j, k, 0), load(tiles, (j, k, image, row, column, channel)))
                for j, value in enumerate(_collect(_column(patch, k))):
                    store(half, (k, j, 0), value)
            for j in range(min(4, height - 4 * row)):
                for k, value in enumerate(_collect(_column(half, j))):
                    if 4 * column + k < width:
                        store(images, (image, 4 * row + j, 4 * column + k, channel), value)


@kernel(parallel=True)
def _to_tiles(images: np.ndarray, tiles: np.ndarray, gradient: bool) -> None:
    for job in prange(len(images) * tiles.shape[3]):
        image, row = divmod(np.intp(job), tiles.shape[3])
        _row_to_tiles(images, tiles, image, row, gradient)


@kernel(parallel=True)
def _from_tiles(images: np.ndarray, tiles: np.ndarray) -> None:
    for job in prange(len(images) * tiles.shape[3]):
        image, row = divmod(np.intp(job), tiles.shape[3])
        _row_from_tiles(images, tiles, image, row)


def _grid(images: Tensor) -> tuple[int, ...]:
    batch, height, width, channels = images.shape
    return 6, 6, batch, -(-height // 4), -(-width // 4), channels


def _tiles(images: Tensor, gradient: bool = False) -> Tensor:
    """Transform images of shape (batch, height, width, channels) into tiles of shape (36, tiles, channels)."""
    tiles = images.new_empty(_grid(images))
    launch(_to_tiles, images, tiles, gradient)
    return tiles.view(36, -1, images.shape[3])


def _in_parts(first: Tensor, second: Tensor) -> zip:
    """Split two batches alike, into parts that fit the cache. A wide layer takes more, to pay for its large filters."""
    *_, rows, columns, channels = _grid(first)
    count = max(1, TILES_AT_ONCE * channels // (NARROWEST * rows * columns))
    return zip(first.split(count), second.split(count), strict=True)


def _filters(weight: Tensor, transform: Tensor) -> Tensor:
    """Transform a layer's 3 x 3 filters into the shape (36, outputs, inputs)."""
    return (transform @ weight.permute(2, 3, 0, 1).reshape(9, -1)).view(36, *weight.shape[:2])


def _convolve(images: Tensor, filters: Tensor) -> Tensor:
    out = images.new_empty(*images.shape[:3], filters.shape[2])
    for part, result in _in_parts(images, out):
        launch(_from_tiles, result, torch.bmm(_tiles(part), filters).view(_grid(result)))
    return out


class _Convolution(torch.autograd.Function):
    """The convolution and its gradients, on contiguous images of shape (batch, height, width, channels)."""

    @staticmethod
    def forward(ctx: Any, images: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(images, weight)
        return _convolve(images, _filters(weight, FILTER_TRANSFORM).mT)

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, Tensor]:
        (images, weight), d_out = ctx.saved_tensors, d_out.contiguous()
        d_images = _convolve(d_out, _filters(weight, FILTER_TRANSFORM.flip(1)))
        d_filters = weight.new_empty(36, *weight.shape[:2])
        for number, (part, upstream) in enumerate(_in_parts(images, d_out)):
            d_filters.baddbmm_(_tiles(upstream, gradient=True).mT, _tiles(part), beta=min(number, 1))
        return d_images, (FILTER_TRANSFORM.T @ d_filters.flatten(1)).view(3, 3, *weight.shape[:2]).permute(2, 3, 0, 1)


class WinogradConv2d(nn.Conv2d):
    """A convolution that uses Winograd's method in training only, so that no prediction or latency depends on it."""

    def forward(self, x: Tensor) -> Tensor:
        fits = x.dtype == torch.float32 and min(x.shape[2:]) >= SMALLEST_SIDE and x.shape[1] == self.in_channels
        if not (GAINS and self.training and fits and applies(x)) or torch.is_autocast_enabled("cpu"):
            return super().forward(x)
        y = _Convolution.apply(x.permute(0, 2, 3, 1).contiguous(), self.weight).permute(0, 3, 1, 2)
        return y if self.bias is None else y + self.bias[:, None, None]


def use_winograd(model: nn.Module) -> None:
    """Switch each of a model's convolutions that would gain to Winograd's method. The parameters do not change."""
    for layer in model.modules():
        if type(layer) is nn.Conv2d:
            form = layer.kernel_size, layer.stride, layer.padding, layer.dilation, layer.groups, layer.padding_mode
            wide = all(channels >= NARROWEST and channels % WIDTH == 0 for channels in layer.weight.shape[:2])
            if wide and form == ((3, 3), (1, 1), (1, 1), (1, 1), 1, "zeros"):
                layer.__class__ = WinogradConv2d
