"""The gate, scout, inspector and namer: plain 3x3 convolutions, which is what a CPU does fastest in int8."""

import copy
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from planform.geometry.codes import CODE_SIZE
from planform.model_file import Manifest

_MIDDLE = 128.0
_CHIP_FEATURES = 256

# Among sure aircraft, the inspector's logit says how well the box is likely to fit.
_SUREST_LOGIT = 11
_LEAST_SURE_LOGIT = 3
_LOGITS_PER_ERROR = 45
_ERROR_WEIGHTS = (0.4, 0.4, 1, 1)  # Of the centre's two offsets, the length and the span.
_SMOOTHING = 0.001  # Keeps wrong labels from being learnt by heart.
_LOSS_WEIGHTS = {"centre": 3, "fit": 0.02, "presence": 4, "missed": 6}


def _conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, padding: int | None = None) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2 if padding is None else padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Residual(nn.Module):
    """One convolution with a skip."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.branch = _conv(channels, channels)[:2]

    def forward(self, features: Tensor) -> Tensor:
        return functional.relu(features + self.branch(features))

    @torch.no_grad()
    def for_export(self) -> nn.Module:
        """The same function, with the skip added to the middle of the kernel, which saves a pass over memory."""
        convolution, norm = self.branch
        assert isinstance(convolution, nn.Conv2d)
        assert isinstance(norm, nn.BatchNorm2d)
        merged = fuse_conv_bn_eval(convolution, norm)
        merged.weight[:, :, 1, 1] += torch.eye(merged.in_channels)
        return nn.Sequential(merged, nn.ReLU())


def _stage(inputs: int, outputs: int, blocks: int) -> nn.Sequential:
    return nn.Sequential(_conv(inputs, outputs, stride=2), *(Residual(outputs) for _ in range(blocks)))


class Stem(nn.Module):
    """A stride-4 convolution. It has no padding, so that export can fold the centring of pixels into it."""

    def __init__(self, channels: int, kernel: int) -> None:
        super().__init__()
        self.layers = _conv(3, channels, kernel, stride=4, padding=0)

    def forward(self, pixels: Tensor) -> Tensor:
        features: Tensor = self.layers(pixels.permute(0, 3, 1, 2).float() - _MIDDLE)
        return features

    def for_export(self) -> nn.Module:
        """The same function, in the form that is quickest in int8."""
        return ExportedStem(self)


class ExportedStem(nn.Module):
    """The same function with uint8 going straight in. Where it can, it takes four pixels as twelve channels,
    which int8 instructions fill better than three.
    """

    @torch.no_grad()
    def __init__(self, stem: Stem) -> None:
        super().__init__()
        weight, self.after = stem.layers[0].get_parameter("weight"), copy.deepcopy(stem.layers[1:])
        self.after[0].get_buffer("running_mean").add_(_MIDDLE * weight.sum((1, 2, 3)))
        self.side_by_side = weight.shape[3] == 4
        laid_out = weight.permute(0, 3, 1, 2).reshape(-1, 12, 4, 1) if self.side_by_side else weight
        self.weight = nn.Parameter(laid_out.contiguous())

    def forward(self, pixels: Tensor) -> Tensor:
        if self.side_by_side:
            pixels = pixels.reshape(pixels.shape[0], pixels.shape[1], -1, 12)
        stride = 4, 1 if self.side_by_side else 4
        features: Tensor = self.after(functional.conv2d(pixels.permute(0, 3, 1, 2).float(), self.weight, None, stride))
        return features


class Gate(nn.Module):
    """Says where an aircraft might be, and how large, for a sixth of the scout's cost. It sees pictures halved."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(Stem(32, kernel=4), _stage(32, 32, blocks=3))
        self.head = nn.Conv2d(32, 2, 1)
        nn.init.constant_(self.head.get_parameter("bias")[:1], -3)

    def forward(self, pixels: Tensor) -> Tensor:
        """[N, H, W, 3] to a logit and the logarithm of a size for each cell, [N, H/8, W/8, 2]."""
        features = self.body(pixels)
        with torch.autocast(pixels.device.type, enabled=False):
            cells: Tensor = self.head(features.float())
        return cells.permute(0, 2, 3, 1)


class Scout(nn.Module):
    """Marks the centres of aircraft, with a rough box for each."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = Stem(16, kernel=4)
        self.down = nn.ModuleList([_stage(16, 32, 1), _stage(32, 64, 2), _stage(64, 96, 2)])
        self.narrow = nn.ModuleList([_conv(96, 64, 1), _conv(64, 32, 1)])
        self.merge = nn.ModuleList([_conv(64, 64), _conv(32, 32)])
        self.head = nn.Conv2d(32, 1 + CODE_SIZE, 1)
        nn.init.constant_(self.head.get_parameter("bias")[:1], -5)

    def forward(self, pixels: Tensor) -> Tensor:
        """[N, H, W, 3] to a centre logit and a box code for each cell, [N, H/8, W/8, 11]."""
        levels = [self.stem(pixels)]
        for stage in self.down:
            levels.append(stage(levels[-1]))
        features = levels.pop()
        for narrow, merge in zip(self.narrow, self.merge, strict=True):
            features = merge(levels.pop() + functional.interpolate(narrow(features), scale_factor=2))
        with torch.autocast(pixels.device.type, enabled=False):
            cells: Tensor = self.head(features.float())
        return cells.permute(0, 2, 3, 1)


class _ChipNetwork(nn.Module):
    """The layers that the inspector and the namer have in common, so that the one can start from the other."""

    def __init__(self) -> None:
        super().__init__()
        widths = (32, 64, 128, 192)
        stages = [_stage(inputs, outputs, blocks=2) for inputs, outputs in pairwise(widths)]
        self.body = nn.Sequential(Stem(widths[0], kernel=6), Residual(widths[0]), *stages)
        self.hidden = nn.Sequential(_conv(widths[-1], _CHIP_FEATURES, padding=0), nn.Flatten())

    def features(self, chips: Tensor) -> Tensor:
        """[N, 98, 98, 3] to [N, 256]."""
        features: Tensor = self.hidden(self.body(chips))
        return features.float()


class Inspector(_ChipNetwork):
    """Says whether a chip shows an aircraft, and corrects its box."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.verdict = nn.Linear(_CHIP_FEATURES, 1 + CODE_SIZE)
        self.classify = nn.Linear(_CHIP_FEATURES, classes)

    def forward(self, chips: Tensor) -> Tensor:
        """[N, 98, 98, 3] to a logit, a box code and class logits, [N, 11 + C]."""
        features = self.features(chips)
        with torch.autocast(chips.device.type, enabled=False):  # bf16 is too coarse for a box.
            return torch.cat([self.verdict(features), self.classify(features)], 1)


class ChipNamer(_ChipNetwork):
    """Says what the aircraft in a chip is."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.classify = nn.Linear(_CHIP_FEATURES, classes)

    def forward(self, chips: Tensor) -> Tensor:
        """[N, 98, 98, 3] to class logits, [N, C]."""
        logits: Tensor = self.classify(self.features(chips))
        return logits

    def start_from(self, inspector: nn.Module) -> None:
        """Take over what the inspector has learnt about the shapes of aircraft."""
        for part in ("body", "hidden"):
            self.get_submodule(part).load_state_dict(inspector.get_submodule(part).state_dict())


def build(manifest: Manifest, pretrained: bool) -> dict[str, nn.Module]:
    """The cascade's networks. No pretrained weights exist for them."""
    networks: dict[str, nn.Module] = {"scout": Scout(), "inspector": Inspector(manifest.finder_classes)}
    if manifest.namer:
        networks["namer"] = ChipNamer(len(manifest.namer.classes))
    if manifest.gate:
        networks["gate"] = Gate()
    return networks


class GateBatch(NamedTuple):
    """Halved crops, and what the gate should answer."""

    pixels: Tensor  # [N, S, S, 3]
    empty: Tensor  # [N, h, w] the cells that are clear of all objects
    crops: Tensor  # [G] the crop that each aircraft is in
    near: Tensor  # [G, h, w] the cells near its centre
    log_sizes: Tensor  # [G]


def gate_loss(gate: nn.Module, batch: GateBatch) -> dict[str, Tensor]:
    """One open cell is enough for an aircraft, and every open cell on empty ground costs time."""
    logits, log_sizes = gate(batch.pixels).unbind(-1)
    near_logits = logits[batch.crops].masked_fill(~batch.near, -torch.inf).flatten(1)
    best = near_logits.logsumexp(1)
    size_errors = (log_sizes[batch.crops].flatten(1) - batch.log_sizes[:, None]).abs()
    # A crowded crop counts for little more than one with a single aircraft.
    weights = batch.crops.bincount()[batch.crops] ** -0.5 / len(logits)
    return {
        "missed": _LOSS_WEIGHTS["missed"] * (functional.softplus(-best) * weights).sum(),
        "open": (functional.softplus(logits) * batch.empty).sum() / len(logits),
        "size": ((size_errors * near_logits.detach().softmax(1)).sum(1) * weights).sum(),
    }


class ScoutBatch(NamedTuple):
    """Crops, and what the scout should answer."""

    pixels: Tensor  # [N, S, S, 3]
    heat: Tensor  # [N, h, w] a Gaussian at each centre
    heat_weight: Tensor  # [N, h, w]
    cells: Tensor  # [P] flat indices of the cells that state a box
    codes: Tensor  # [P, 10]
    code_weight: Tensor  # [P, 10]


def scout_loss(scout: nn.Module, batch: ScoutBatch) -> dict[str, Tensor]:
    """Quality focal loss for the centres, and L1 for the boxes near them."""
    cells = scout(batch.pixels)
    logits, codes = cells[..., 0], cells.reshape(-1, 1 + CODE_SIZE)[batch.cells, 1:]
    entropy = functional.binary_cross_entropy_with_logits(logits, batch.heat, reduction="none")
    quality_focal = entropy * (logits.sigmoid() - batch.heat) ** 2 * batch.heat_weight
    objects = (batch.heat == 1).sum().clamp(min=len(logits))
    return {
        "centre": _LOSS_WEIGHTS["centre"] * quality_focal.sum() / objects,
        "box": ((codes - batch.codes).abs() * batch.code_weight).sum() / objects,
    }


class ChipBatch(NamedTuple):
    """Chips, and what the inspector should answer."""

    pixels: Tensor  # [N, 98, 98, 3]
    class_ids: Tensor  # [N], -1 for background
    codes: Tensor  # [N, 10]
    code_weight: Tensor  # [N, 10]


def inspector_loss(inspector: nn.Module, batch: ChipBatch) -> dict[str, Tensor]:
    """Presence, box and class; and for sure aircraft, a logit that falls with the box's error."""
    logits, codes, class_logits = inspector(batch.pixels).tensor_split([1, 1 + CODE_SIZE], 1)
    logits = logits[:, 0]
    present = (batch.class_ids >= 0).float()
    objects = present.sum().clamp(min=1)

    presence = functional.binary_cross_entropy_with_logits(logits, present.clamp(_SMOOTHING, 1 - _SMOOTHING))
    misfit = functional.smooth_l1_loss(codes, batch.codes, reduction="none", beta=0.02)
    naming = functional.cross_entropy(class_logits, batch.class_ids, ignore_index=-1, reduction="sum")

    errors = (codes - batch.codes).detach().abs()
    error = sum((errors[:, index] * weight for index, weight in enumerate(_ERROR_WEIGHTS)), torch.zeros_like(logits))
    deserved = (_SUREST_LOGIT - _LOGITS_PER_ERROR * error).clamp(min=_LEAST_SURE_LOGIT)
    measured = (batch.code_weight[:, 2] > 0.5) & (logits > _LEAST_SURE_LOGIT - 1)
    sureness = functional.smooth_l1_loss(logits, deserved, reduction="none") * measured
    return {
        "fit": _LOSS_WEIGHTS["fit"] * sureness.sum() / objects,
        "presence": _LOSS_WEIGHTS["presence"] * presence,
        "box": (misfit * batch.code_weight).sum() / objects,
        "class": naming / objects,
    }
