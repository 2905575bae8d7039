"""Harris corners of binarised maps, fused into a feature pyramid (the first paper's section 2.2).

Every threshold comes from one picture alone, so a result never depends on the rest of its batch.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

K, PEAK_SHARE = 0.04, 0.01
_GAUSSIAN = [math.exp(-(offset**2) / 2) for offset in range(-4, 5)]  # σ = 1
# Binary shapes have exactly tied responses, and rounding must not decide between them.
_TIE = 1e-4


def _filter(maps: Tensor, down: list[float], across: list[float]) -> Tensor:
    """A separable filter over [N, 1, H, W], with zeros beyond the edge."""
    maps = functional.conv2d(maps, maps.new_tensor(down).view(1, 1, -1, 1), padding=(len(down) // 2, 0))
    return functional.conv2d(maps, maps.new_tensor(across).view(1, 1, 1, -1), padding=(0, len(across) // 2))


def harris_response(maps: Tensor) -> Tensor:
    """R = det M - k (tr M)², for [N, 1, H, W]."""
    dx, dy = _filter(maps, [1, 2, 1], [-1, 0, 1]), _filter(maps, [-1, 0, 1], [1, 2, 1])
    window = [weight / sum(_GAUSSIAN) for weight in _GAUSSIAN]
    xx, xy, yy = (_filter(product, window, window) for product in (dx * dx, dx * dy, dy * dy))
    return xx * yy - xy * xy - K * (xx + yy) ** 2


def corners(binary: Tensor) -> Tensor:
    """The response as a share of the picture's peak at each local maximum above the threshold; 0 elsewhere."""
    response = harris_response(binary)
    share = response / response.amax((2, 3), keepdim=True).clamp(min=1e-3)
    return share * ((share >= functional.max_pool2d(share, 3, 1, 1) - _TIE) & (share > PEAK_SHARE))


def otsu_binary(pixels: Tensor) -> Tensor:
    """RGB [N, H, W, 3] to [N, 1, H, W]: 1 where grey is above the picture's Otsu threshold."""
    red, green, blue = pixels.float().round().unbind(3)
    grey = torch.floor((77 * red + 150 * green + 29 * blue) / 256).clamp(0, 255)  # Exact in float32.
    flat = grey.flatten(1)
    levels = torch.arange(256, device=pixels.device).float()
    counts = (flat[:, :1] * 0 + levels * 0).scatter_add(1, flat.long(), torch.ones_like(flat))
    below, mass = counts.cumsum(1), (counts * levels).cumsum(1)
    above = below[:, -1:] - below
    gap = mass / below.clamp(min=1) - (mass[:, -1:] - mass) / above.clamp(min=1)
    between = below * above * gap**2
    threshold = (between >= between.amax(1, keepdim=True) * (1 - _TIE)).float().argmax(1)
    return (grey > threshold[:, None, None]).float()[:, None]


class HarrisFusion(nn.Module):
    """Each level is joined by its own corners and the input's, and a 1x1 convolution restores its width."""

    def __init__(self, width: int, levels: int = 5) -> None:
        super().__init__()
        self.mix = nn.ModuleList(nn.Conv2d(width + 2, width, 1) for _ in range(levels))
        for convolution in self.mix:  # Start as the plain pyramid, so that the corners can only add to it.
            nn.init.dirac_(convolution.get_parameter("weight"))
            nn.init.zeros_(convolution.get_parameter("bias"))

    def forward(self, pixels: Tensor, levels: list[Tensor]) -> list[Tensor]:
        """The backbone's levels, with corner maps of the picture and of each level fused in."""
        with torch.no_grad(), torch.autocast(pixels.device.type, enabled=False):
            from_input, extras = functional.max_pool2d(corners(otsu_binary(pixels)), 4), []
            for level in levels:
                from_input = functional.max_pool2d(from_input, 2, ceil_mode=True)
                activity = level.float().mean(1, keepdim=True)
                own = corners((activity > activity.mean((2, 3), keepdim=True)).float())
                extras.append(torch.cat([own, from_input], 1))
        parts = zip(self.mix, levels, extras, strict=True)
        return [mix(torch.cat([level, extra.to(level.dtype)], 1)) for mix, level, extra in parts]
