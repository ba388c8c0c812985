"""Vision Mamba: bidirectional selective scans over the patches of a spectrogram."""

import math

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn.functional import linear

from rfibench.files import Frozen
from rfibench.kernels.scan.both_ways import both_ways, gains
from rfibench.kernels.scan.conv import TAPS, causal_conv
from rfibench.kernels.scan.op import selective_scan
from rfibench.models.front_ends import Spectrogram, SpectrogramSettings
from rfibench.models.layers import Depth
from rfibench.suites.task import Task

EXPANSION = 2
CACHED_VALUES_A_THREAD = 160_000
NORM_EPS = 1e-5
DT_RANGE = (1e-3, 1e-1)


class MambaSettings(Frozen):
    """The sizes of a Vision Mamba. The defaults are those of Vim-Tiny."""

    patch: tuple[PositiveInt, PositiveInt] = (16, 16)
    width: PositiveInt = 192
    depth: Depth = 24
    states: PositiveInt = 16


class Direction(nn.Module):
    """One direction's convolution, projections and scan, initialised as in Mamba."""

    def __init__(self, width: int, states: int, reverse: bool) -> None:
        super().__init__()
        channels, rank = EXPANSION * width, math.ceil(width / 16)
        self.reverse, self.sizes = reverse, [rank, states, states]
        self.conv_weight = nn.Parameter(torch.empty(channels, TAPS).uniform_(-(TAPS**-0.5), TAPS**-0.5))
        self.conv_bias = nn.Parameter(torch.empty(channels).uniform_(-(TAPS**-0.5), TAPS**-0.5))
        self.x_proj = nn.Linear(channels, sum(self.sizes), bias=False)
        self.dt_proj = nn.Linear(rank, channels, bias=False)
        dt = torch.empty(channels).uniform_(*map(math.log, DT_RANGE)).exp()
        self.dt_bias = nn.Parameter(dt.expm1().log())
        self.a_log = nn.Parameter(torch.arange(1.0, states + 1).log().repeat(channels, 1))
        self.skip = nn.Parameter(torch.ones(channels))

    def forward(self, x: Tensor, z: Tensor) -> Tensor:
        u = causal_conv(x, self.conv_weight, self.conv_bias, self.reverse)
        dt, b, c = self.x_proj(u).split(self.sizes, dim=2)
        return selective_scan(u, self.dt_proj(dt), -self.a_log.exp(), b, c, self.skip, z, self.dt_bias, self.reverse)

    def weights(self) -> tuple[Tensor, ...]:
        return (
            self.conv_weight,
            self.conv_bias,
            self.x_proj.weight,
            self.dt_proj.weight,
            self.dt_bias,
            self.a_log,
            self.skip,
        )

    def no_weight_decay(self) -> set[str]:
        return {"a_log"}


class MambaBlock(nn.Module):
    """A bidirectional Mamba block on tokens of shape (batch, L, width), with all the kernels that our models have.

    It returns x + out_proj(the mean of the two directions), which share `in_proj` and `out_proj`. `depth` is the number
    of blocks in the model, and scales the first weights.
    """

    def __init__(self, width: int, states: int = 16, depth: int = 1) -> None:
        super().__init__()
        self.norm = nn.RMSNorm(width, NORM_EPS)
        self.in_proj = nn.Linear(width, 2 * EXPANSION * width, bias=False)
        self.onward = Direction(width, states, reverse=False)
        self.back = Direction(width, states, reverse=True)
        self.out_proj = nn.Linear(EXPANSION * width, width, bias=False)
        with torch.no_grad():
            self.out_proj.weight /= math.sqrt(depth)

    def forward(self, tokens: Tensor) -> Tensor:
        normed = self.norm(tokens)
        # Two products give the kernels contiguous x and z, where one would need two copies.
        x, z = (linear(normed, half) for half in self.in_proj.weight.chunk(2))
        if gains(x, self.in_proj.weight):
            summed = both_ways(x, z, self.onward.weights(), self.back.weights())
        else:
            summed = self.onward(x, z) + self.back(x, z)
        return tokens.add(self.out_proj(summed), alpha=0.5)


class VisionMambaEncoder(nn.Module):
    """Turns a record into features, which are the final value of a class token in the middle of the patches."""

    def __init__(self, task: Task, spectrogram: SpectrogramSettings, settings: MambaSettings) -> None:
        super().__init__()
        patches = spectrogram.count_patches(settings.patch)
        self.features, self.middle = settings.width, patches // 2
        self.front_end = Spectrogram(task.record_length, spectrogram)
        self.patches = nn.Conv2d(3, settings.width, settings.patch, stride=settings.patch)
        self.class_token = nn.Parameter(nn.init.trunc_normal_(torch.empty(1, 1, settings.width), std=0.02))
        self.positions = nn.Parameter(nn.init.trunc_normal_(torch.empty(1, patches + 1, settings.width), std=0.02))
        self.blocks = nn.Sequential(
            *(MambaBlock(settings.width, settings.states, settings.depth) for _ in range(settings.depth))
        )
        self.norm = nn.RMSNorm(settings.width, NORM_EPS)

    def forward(self, iq: Tensor) -> Tensor:
        patches = self.patches(self.front_end(iq)).flatten(2).transpose(1, 2)
        token = self.class_token.expand(patches.shape[0], -1, -1)
        tokens = torch.cat([patches[:, : self.middle], token, patches[:, self.middle :]], dim=1) + self.positions
        if tokens.requires_grad or not tokens.is_cpu or torch.compiler.is_exporting():
            return self.norm(self.blocks(tokens)[:, self.middle])
        # A few records at a time go through all the blocks, so that their activations stay in cache.
        threads = torch.get_num_threads()
        records = threads * max(1, CACHED_VALUES_A_THREAD // tokens[0].numel())
        return self.norm(torch.cat([self.blocks(part)[:, self.middle] for part in tokens.split(records)]))

    def no_weight_decay(self) -> set[str]:
        return {"class_token", "positions"}


def build(task: Task, spectrogram: SpectrogramSettings, mamba: MambaSettings) -> nn.Module:
    encoder = VisionMambaEncoder(task, spectrogram, mamba)
    return nn.Sequential(encoder, nn.Linear(encoder.features, len(task.classes)))
