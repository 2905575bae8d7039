"""The cascade in stock ONNX Runtime, with no Planform installed.

    planform export overhead --format onnx -o graphs
    python onnx_cascade.py graphs picture.jpg

It takes the picture in one piece and at one scale, so it suits aircraft up to about 220 px.
"""

import json
import os
import sys
from pathlib import Path

import cv2
import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read as ONNX Runtime loads.

import onnxruntime


def decode(code, x, y, size, heading):
    """Ten numbers, and the frame that they refer to, give x, y, length, span and heading."""
    offset = complex(code[0], code[1]) / 4 * size * np.exp(1j * np.radians(heading))
    turn = 0
    for multiple, (cos, sin) in zip((1, 2, 4), code[4:].reshape(3, 2), strict=True):
        period = 360 / multiple
        turn += (np.degrees(np.arctan2(sin, cos)) / multiple - turn + period / 2) % period - period / 2
    return np.array([x + offset.real, y + offset.imag, *np.exp(code[2:4]) * size, (heading + turn) % 360])


def rectangle(box):
    return (box[0], box[1]), (box[3], box[2]), box[4]


def iou(first, second):
    shared, _ = cv2.intersectConvexConvex(cv2.boxPoints(rectangle(first)), cv2.boxPoints(rectangle(second)))
    return shared / (first[2] * first[3] + second[2] * second[3] - shared)


def inspect(inspector, pixels, box, mirror):
    x, y, size, heading = box[0], box[1], max(box[2:4]), box[4]
    sin, cos = np.array([np.sin(np.radians(heading)), np.cos(np.radians(heading))]) * size * 1.4 / 98
    linear = np.array([[cos, -sin], [sin, cos]]) * [-1 if mirror else 1, 1]
    matrix = np.column_stack([linear, [x - 0.5, y - 0.5] - linear @ [48.5, 48.5]])
    chip = cv2.warpAffine(pixels, matrix, (98, 98), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    [[verdict]] = inspector.run(None, {"pixels": chip[None]})
    code = verdict[1:11] * ([-1, 1, 1, 1, 1, -1, 1, -1, 1, -1] if mirror else 1)
    return decode(code, x, y, size, heading), verdict[0]


def detect(folder, pixels):
    scout, inspector = (onnxruntime.InferenceSession(folder / f"{name}.onnx") for name in ("scout", "inspector"))
    slope, bias = json.loads((folder / "manifest.json").read_text())["calibration"]
    padded = np.pad(pixels, [(0, -pixels.shape[0] % 32), (0, -pixels.shape[1] % 32), (0, 0)])
    [[cells]] = scout.run(None, {"pixels": padded[None]})
    heat, boxes, logits = cells[..., 0].copy(), [], []
    for row, column in np.argwhere((heat > -1.1) & (heat == cv2.dilate(heat, np.ones((3, 3))))):
        box = decode(cells[row, column, 1:], column * 8 + 4, row * 8 + 4, 32, 0)
        aimed, first = inspect(inspector, pixels, box, mirror=False)
        box, second = inspect(inspector, pixels, aimed, mirror=True)
        last, third = inspect(inspector, pixels, box, mirror=False)
        change = box - last
        change[4] = (change[4] + 180) % 360 - 180
        boxes.append(last + change / 2 * (iou(box, last) > 0.85 and abs(change[4]) < 10))
        logits.append((first + second + third) / 3 + 1.5 * heat[row, column] + 10 * (max(iou(aimed, box), 0.6) - 0.9))
    scores = 1 / (1 + np.exp(-slope * np.array(logits) - bias))
    kept = list(cv2.dnn.NMSBoxesRotated(list(map(rectangle, boxes)), scores.tolist(), 0.01, 0.45))
    return np.reshape(boxes, (-1, 5))[kept], scores[kept]


if __name__ == "__main__":
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)  # It warns of every GeoTIFF tag.
    print("x y length span heading score")
    for box, score in zip(*detect(Path(sys.argv[1]), cv2.imread(sys.argv[2], cv2.IMREAD_COLOR_RGB)), strict=True):
        if score >= 0.5:
            print(*box.round(1), round(score, 3))
