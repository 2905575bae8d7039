"""Other sensors, light and weather, applied to a whole batch on the training device."""

import torch
from torch import Tensor
from torch.nn import functional

_UNCHANGED = 0.2  # The share of pictures.
_PHOTOGRAPH_STRENGTH = 0.5
# How often each change is made to overhead imagery.
_CHANCES = {
    "grey": 0.12,
    "false colour": 0.1,
    "saturation": 0.7,
    "gamma": 0.6,
    "gain": 0.75,
    "dusk": 0.12,
    "haze": 0.2,
    "lift": 0.5,
    "negative": 0.07,
}
_EVERY_SOFTENED = 3
_EVERY_NOISY = 4


def recolour_overhead(pixels: Tensor) -> Tensor:
    """uint8 [N, H, W, 3] to float in the same range."""
    return _recolour(pixels, strength=1, negatives=True)


def recolour_photographs(pixels: Tensor) -> Tensor:
    """As `recolour_overhead`, but less often, and never inverted."""
    return _recolour(pixels, _PHOTOGRAPH_STRENGTH, negatives=False)


def _recolour(pixels: Tensor, strength: float, negatives: bool) -> Tensor:
    def uniform(low: float, high: float, channels: int = 1) -> Tensor:
        return torch.empty(len(pixels), channels, 1, 1, device=pixels.device).uniform_(low, high)

    readiness = (uniform(0, 1) > _UNCHANGED) * strength

    def happens(change: str) -> Tensor:
        return uniform(0, 1) < _CHANCES[change] * readiness

    saturation = torch.where(happens("saturation"), uniform(0.4, 1.5), 1)
    saturation = torch.where(happens("false colour"), uniform(-1, 2), saturation)
    saturation = torch.where(happens("grey"), 0, saturation)
    gamma = torch.where(happens("gamma"), uniform(-0.5, 0.5).exp(), 1)
    gain = torch.where(happens("gain"), uniform(0.65, 1.3) * uniform(0.9, 1.1, channels=3), 1)
    gain = torch.where(happens("dusk"), gain * uniform(0.25, 0.7), gain)
    haze = torch.where(happens("haze"), uniform(0, 0.7), 0)
    lift = haze * uniform(0.4, 0.9) + torch.where(happens("lift"), uniform(-0.12, 0.08), 0) * gain
    gain = gain * (1 - haze)
    if negatives:  # A negative turns white aircraft into dark ones, of which there are few.
        negative = happens("negative")
        lift = torch.where(negative, lift + gain, lift)
        gain = torch.where(negative, -gain, gain)

    light = pixels.permute(0, 3, 1, 2).contiguous().float()  # In planes, since a CPU is slow over runs of three.
    light.lerp_(light.mean(1, keepdim=True), 1 - saturation)
    light.clamp_(1e-3, 255).div_(255).log_().mul_(gamma).exp_()
    light.mul_(gain * 255).add_(lift * 255)

    softness = uniform(-1, 1.2).clamp(max=1)  # Below 0 it sharpens.
    softened = light[::_EVERY_SOFTENED]
    softened.lerp_(_box_blur(softened), softness[::_EVERY_SOFTENED])
    noise = uniform(0, 3) ** 2 * gain.abs()
    noisy = light[1::_EVERY_NOISY]
    noisy += torch.randn_like(noisy) * noise[1::_EVERY_NOISY]
    return light.clamp_(0, 255).permute(0, 2, 3, 1).contiguous()


def _box_blur(planes: Tensor) -> Tensor:
    """The mean of each 3x3, by sums, which is quicker than a convolution."""
    padded = functional.pad(planes, (1, 1, 1, 1), "replicate")
    rows = padded[:, :, :-2] + padded[:, :, 1:-1] + padded[:, :, 2:]
    return (rows[..., :-2] + rows[..., 1:-1]).add_(rows[..., 2:]).div_(9)
