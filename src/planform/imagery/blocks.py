"""A bounded cache of decoded blocks, so that windows which overlap do not decode anything twice."""

import threading
from collections.abc import Callable
from concurrent.futures import Future

import numpy as np

from planform.arrays import Array
from planform.imagery.scene import Window


class Blocks:
    """Decodes a raster a block at a time, and keeps the latest blocks within a budget of pixels."""

    def __init__(self, bounds: Window, shape: tuple[int, int], budget: int, decode: Callable[[Window], Array]) -> None:
        self._bounds, self._shape, self._decode = bounds, shape, decode
        self._most = max(budget // (shape[0] * shape[1]), 4)
        self._lock = threading.Lock()
        self._recent: dict[Window, Future[Array]] = {}

    def _fetch(self, block: Window) -> Future[Array]:
        """Decodes the block, unless it is at hand or another thread is already at it."""
        with self._lock:
            known = self._recent.pop(block, None)
            future = self._recent[block] = known or Future()
            if len(self._recent) > self._most:
                del self._recent[next(iter(self._recent))]
        if not known:
            try:
                future.set_result(self._decode(block))
            except BaseException as error:
                future.set_exception(error)
                raise
        return future

    def read(self, window: Window) -> Array:
        """A window, put together from its blocks."""
        width, height = self._shape
        right, bottom = window.right + -window.right % width, window.bottom + -window.bottom % height
        aligned = Window(window.left // width * width, window.top // height * height, right, bottom).within(
            self._bounds
        )
        blocks = [(block, self._fetch(block)) for block in aligned.tiles(width, height)]
        example = blocks[0][1].result() if blocks else np.zeros((0, 0, 3), np.uint8)
        pixels = np.empty((window.height, window.width, example.shape[2]), example.dtype)
        for block, future in blocks:
            shared = block.within(window)
            pixels[shared.relative_to(window).slices] = future.result()[shared.relative_to(block).slices]
        return pixels

    def clear(self) -> None:
        """Forget every block."""
        with self._lock:
            self._recent.clear()
