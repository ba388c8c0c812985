"""What a model may have had beyond a suite's train split."""

from typing import Literal

Use = Literal["pretraining", "extra-data", "known-waveform"]
