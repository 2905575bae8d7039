import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from planform.geometry import codes
from planform.geometry.boxes import clockwise, from_corners, to_corners, transform_boxes, transform_points, turn_between
from planform.geometry.outlines import box_of_outline

headings = st.floats(0, 359.9)


def test_corners_start_with_the_nose_edge_and_run_clockwise():
    assert to_corners(np.array([0, 0, 20, 10, 0.0])).tolist() == [[-5, -10], [5, -10], [5, 10], [-5, 10]]
    assert to_corners(np.array([0, 0, 20, 10, 90.0])).round().tolist() == [[10, -5], [10, 5], [-10, 5], [-10, -5]]


@given(headings)
def test_a_flip_mirrors_the_heading_and_keeps_the_sizes(heading):
    [box] = transform_boxes(np.array([[30, 40, 20, 10, heading]]), np.array([[-1, 0, 100], [0, 1, 0]]))
    assert box[:4] == pytest.approx([70, 40, 20, 10])
    assert turn_between(box[4], -heading) == pytest.approx(0, abs=1e-9)


def test_anticlockwise_corners_keep_their_nose():
    corners = to_corners(np.array([[5, 5, 20, 10, 30.0]]))
    assert clockwise(corners[:, [1, 0, 3, 2]]) == pytest.approx(corners)


@given(headings, headings)
def test_codes_round_trip(heading, frame_heading):
    box, frame = np.array([[10, 20, 44, 38, heading]]), np.array([[14, 17, 40, frame_heading]])
    assert to_corners(codes.decode(codes.encode(box, frame), frame)) == pytest.approx(to_corners(box))


@given(headings)
def test_a_turned_square_with_no_nose_or_axis_does_not_come_out_upright(heading):
    frame = np.array([[0, 0, 40, 0.0]])
    code = codes.encode(np.array([[0, 0, 40, 40, heading]]), frame) * [1, 1, 1, 1, 0, 0, 0, 0, 1, 1]
    assert turn_between(codes.decode(code, frame)[0, 4], heading, 90) == pytest.approx(0, abs=1e-6)


@given(headings)
def test_an_outlines_box_follows_its_axis_of_symmetry(heading):
    half = np.array([(0, -20), (2, -16), (2, -5), (20, 6), (20, 8), (2, 3), (2, 15), (7, 19), (7, 20)], float)
    sin, cos = np.sin(np.radians(heading)), np.cos(np.radians(heading))
    outline = transform_points(np.vstack([half, half[::-1] * [-1, 1]]), np.array([[cos, -sin, 50], [sin, cos, 60]]))
    box = from_corners(box_of_outline([outline]))
    assert box[:4] == pytest.approx([50, 60, 40, 40], abs=0.2)
    assert abs(turn_between(box[4], heading, 180)) < 0.3
