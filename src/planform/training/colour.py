"""Other sensors, light and weather, applied to a whole batch on the training device."""

import torch
from torch import Tensor
from torch.nn import functional


def recolour(pixels: Tensor, overhead: bool) -> Tensor:
    """uint8 [N, H, W, 3] to float in the same range. Photographs are changed less, and never inverted."""
    count = len(pixels)

    def uniform(low: float, high: float, channels: int = 1) -> Tensor:
        return torch.empty(count, channels, 1, 1, device=pixels.device).uniform_(low, high)

    strength = (uniform(0, 1) > 0.2) * (1.0 if overhead else 0.5)

    def sometimes(chance: float, value: Tensor, otherwise: Tensor | float) -> Tensor:
        return torch.where(uniform(0, 1) < chance * strength, value, otherwise)

    saturation = sometimes(0.12, uniform(0, 0), sometimes(0.1, uniform(-1, 2), sometimes(0.7, uniform(0.4, 1.5), 1)))
    gamma = sometimes(0.6, uniform(-0.5, 0.5).exp(), 1)
    gain = sometimes(0.75, uniform(0.65, 1.3) * uniform(0.9, 1.1, 3), 1)
    gain = sometimes(0.12, gain * uniform(0.25, 0.7), gain)  # Dusk.
    haze = sometimes(0.2, uniform(0, 0.7), 0)
    gain, lift = gain * (1 - haze), haze * uniform(0.4, 0.9) + sometimes(0.5, uniform(-0.12, 0.08), 0) * gain
    if overhead:  # A negative turns white aircraft into dark ones, of which there are few.
        negative = uniform(0, 1) < 0.07 * strength
        gain, lift = torch.where(negative, -gain, gain), torch.where(negative, lift + gain, lift)

    light = pixels.permute(0, 3, 1, 2).contiguous().float()  # In planes, since a CPU is slow over runs of three.
    light.lerp_(light.mean(1, keepdim=True), 1 - saturation).clamp_(1e-3, 255).div_(255).log_().mul_(gamma).exp_()
    light.mul_(gain * 255).add_(lift * 255)
    some = light[::3]
    rows = functional.pad(some, (1, 1, 1, 1), "replicate")
    rows = rows[:, :, :-2] + rows[:, :, 1:-1] + rows[:, :, 2:]
    soft = (rows[..., :-2] + rows[..., 1:-1]).add_(rows[..., 2:]).div_(9)
    some.lerp_(soft, uniform(-1, 1.2)[::3].clamp(max=1))  # Below 0 this sharpens.
    light[1::4] += torch.randn_like(light[1::4]) * (uniform(0, 3) ** 2 * gain.abs())[1::4]
    return light.clamp_(0, 255).permute(0, 2, 3, 1).contiguous()
