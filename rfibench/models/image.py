"""timm's image classifiers on the spectrogram, trained from scratch or from pretrained weights."""

from typing import Any

import timm
import torch
from pydantic import PositiveFloat, PositiveInt
from timm.layers import Attention
from timm.models.vgg import cfgs as vgg_layouts
from torch import Tensor, nn

from rfibench.errors import RfibenchError, first_line, suggest
from rfibench.kernels.winograd import use_winograd
from rfibench.models.front_ends import Spectrogram, SpectrogramSettings
from rfibench.models.layers import Depth
from rfibench.suites.task import Task


class ImageClassifier(nn.Module):
    def __init__(self, task: Task, spectrogram: SpectrogramSettings, backbone: nn.Module) -> None:
        super().__init__()
        self.front_end = Spectrogram(task.record_length, spectrogram)
        self.backbone = backbone
        use_winograd(backbone)

    def forward(self, iq: Tensor) -> Tensor:
        return self.backbone(self.front_end(iq))


class ConvClassifier(ImageClassifier):
    """An image classifier that keeps channels last in memory, which makes convolutions faster on CPUs and GPUs."""

    def __init__(self, task: Task, spectrogram: SpectrogramSettings, backbone: nn.Module) -> None:
        super().__init__(task, spectrogram, backbone.to(memory_format=torch.channels_last))

    def forward(self, iq: Tensor) -> Tensor:
        return self.backbone(self.front_end(iq).contiguous(memory_format=torch.channels_last))


class AttentionClassifier(ImageClassifier):
    """An image classifier that avoids torch's fused attention on a CPU in bfloat16, where its gradient is slow."""

    def forward(self, iq: Tensor) -> Tensor:
        for module in self.backbone.modules():
            if isinstance(module, Attention):
                module.fused_attn = not (iq.is_cpu and torch.is_autocast_enabled("cpu"))
        return super().forward(iq)


class PretrainedClassifier(ConvClassifier):
    """An image classifier that fetches its pretrained weights only when asked, so a finished run loads offline."""

    def __init__(self, task: Task, spectrogram: SpectrogramSettings, name: str) -> None:
        architecture = name.partition(".")[0]
        if name not in (known := timm.list_pretrained(f"{architecture}.*")):
            way_out = suggest(name, known).rstrip(".") if known else "leave out the tag"
            raise ValueError(f"timm has no pretrained weights {name!r}; {way_out}")
        self.name, self.classes = name, len(task.classes)
        network = timm.create_model(name, num_classes=self.classes)
        super().__init__(task, _sized_for(network, spectrogram), network)

    def load_pretrained(self) -> None:
        """Fetch the weights through timm, which caches them. The head stays untrained."""
        try:
            trained = timm.create_model(self.name, pretrained=True, num_classes=self.classes)
        except (OSError, RuntimeError) as error:
            raise RfibenchError(
                f"Cannot fetch the pretrained weights {self.name} ({first_line(error)}); "
                "connect to the Hugging Face Hub once, and they are cached."
            ) from error
        self.backbone.load_state_dict(trained.state_dict())


def _sized_for(network: Any, spectrogram: SpectrogramSettings) -> SpectrogramSettings:
    """Give the spectrogram the network's own input size, unless the recipe sets a size."""
    if "size" in spectrogram.model_fields_set:
        return spectrogram
    return spectrogram.model_copy(update={"size": tuple(network.pretrained_cfg["input_size"][1:])})


def build_resnet18(
    task: Task, spectrogram: SpectrogramSettings, width: PositiveInt = 64, pretrained: str | None = None
) -> nn.Module:
    """Build ResNet18. `pretrained` is the tag of one of timm's sets of weights, such as `a1_in1k`."""
    if pretrained:
        if width != 64:
            raise ValueError("pretrained weights need the full width of 64")
        return PretrainedClassifier(task, spectrogram, f"resnet18.{pretrained}")
    # timm's 7 x 7 stem always has 64 channels. Its stem of three 3 x 3 convolutions scales with the rest.
    stem = {} if width == 64 else {"stem_type": "deep", "stem_width": max(1, width // 2)}
    channels = tuple(width * 2**stage for stage in range(4))
    return ConvClassifier(
        task, spectrogram, timm.create_model("resnet18", num_classes=len(task.classes), channels=channels, **stem)
    )


def build_vgg16(
    task: Task, spectrogram: SpectrogramSettings, width: PositiveInt = 64, mlp_ratio: PositiveFloat = 1.0
) -> nn.Module:
    if min(spectrogram.size) < 32:
        raise ValueError("VGG16 halves the image five times, so each side of spectrogram.size must be 32 or more")
    layout = [layer if layer == "M" else layer * width // 64 for layer in vgg_layouts["vgg16"]]
    return ConvClassifier(
        task, spectrogram, timm.models.VGG(layout, num_classes=len(task.classes), mlp_ratio=mlp_ratio)
    )


def build_vit(
    task: Task,
    spectrogram: SpectrogramSettings,
    patch: tuple[PositiveInt, PositiveInt] = (16, 16),
    width: PositiveInt = 192,
    depth: Depth = 12,
    heads: PositiveInt = 3,
) -> nn.Module:
    """Build a Vision Transformer. The default sizes are those of ViT-Tiny/16."""
    spectrogram.count_patches(patch)
    sizes = {"img_size": spectrogram.size, "patch_size": patch, "embed_dim": width, "depth": depth, "num_heads": heads}
    return AttentionClassifier(task, spectrogram, timm.models.VisionTransformer(num_classes=len(task.classes), **sizes))


def build_backbone(task: Task, backbone: str, spectrogram: SpectrogramSettings) -> nn.Module:
    """Build any timm model by name. A name with a tag, such as `resnet18.a1_in1k`, starts from those weights."""
    if not timm.is_model(backbone):
        raise ValueError(f"timm has no model {backbone!r}; timm.list_models() names those it has")
    if "." in backbone:
        return PretrainedClassifier(task, spectrogram, backbone)
    network = timm.create_model(backbone, num_classes=len(task.classes))
    return ImageClassifier(task, _sized_for(network, spectrogram), network)
