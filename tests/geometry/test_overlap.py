import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from planform.geometry.boxes import to_corners
from planform.geometry.overlap import box_iou, quadrilateral_iou
from planform.geometry.suppression import suppress

places, sides = st.floats(-60, 60), st.floats(0.5, 120)
boxes = st.tuples(places, places, sides, sides, st.floats(-360, 360) | st.sampled_from([0, 45, 90])).map(np.array)
AWKWARD = [0, 0, 180.6422271729, 136.3633728027, np.degrees(0.9559648633)]


def shapely_iou(first, second):
    first, second = shapely.polygons(first), shapely.polygons(second)
    shared = shapely.area(shapely.intersection(first, second, grid_size=1e-9))
    return shared / (shapely.area(first) + shapely.area(second) - shared)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        pytest.param([0, 0, 0, 0, 0], [0, 0, 0, 0, 0], 0, id="both of zero area"),
        pytest.param([0, 0, 10, 0, 30], [0, 0, 10, 10, 0], 0, id="zero area"),
        pytest.param(AWKWARD, AWKWARD, 1, id="a box against itself"),
        pytest.param([0, 0, 10, 10, 0], [10, 0, 10, 10, 0], 0, id="a shared edge, outside"),
        pytest.param([0, 0, 10, 10, 0], [2.5, 0, 10, 5, 0], 0.5, id="shared edges, inside"),
        pytest.param([0, 0, 10, 10, 0], [0, 0, 10, 10, 45], 0.7071068, id="a square turned 45 degrees"),
        pytest.param([1e6, 1e6, 10, 4, 20], [1e6, 1e6, 4, 10, 110], 1, id="far out, and named another way"),
    ],
)
def test_known_overlaps(first, second, expected):
    first, second = np.array(first, float), np.array(second, float)
    assert box_iou(first, second) == pytest.approx(expected, abs=1e-7)
    assert box_iou(second, first) == pytest.approx(expected, abs=1e-7)


@given(boxes, boxes)
def test_iou_is_shapelys(first, second):
    assert box_iou(first, second) == pytest.approx(shapely_iou(to_corners(first), to_corners(second)), abs=1e-6)


@given(boxes, st.lists(st.floats(-9, 9), min_size=8, max_size=8))
def test_iou_with_any_quadrilateral(box, wobble):
    corners = to_corners(np.array([0, 0, 50, 40, 20.0])) + np.reshape(wobble, (4, 2))
    assert quadrilateral_iou(box, corners) == pytest.approx(shapely_iou(to_corners(box), corners), abs=1e-6)


def test_nothing_to_suppress():
    assert len(suppress(np.zeros((0, 5)), np.zeros(0), 0.5)) == 0


def test_diagonal_neighbours_both_survive():
    neighbours = np.array([[0, 0, 100, 10, 45], [10, 10, 100, 10, 45]], float)
    assert suppress(neighbours, np.array([0.8, 0.9]), 0.1).tolist() == [1, 0]


@pytest.mark.parametrize("seed", range(3))
def test_suppression_is_the_greedy_one(seed):
    rng = np.random.default_rng(seed)
    crowd, scores = rng.uniform([0, 0, 20, 20, 0], [400, 400, 60, 60, 360], (900, 5)), rng.random(900)
    kept = []
    for index in np.argsort(-scores):
        if not kept or shapely_iou(to_corners(crowd[index]), to_corners(crowd[kept])).max() <= 0.3:
            kept.append(index)
    assert suppress(crowd, scores, 0.3).tolist() == kept


@pytest.mark.parametrize("objects", [20, 50_000])
def test_suppression_compares_about_as_many_pairs_as_there_are_boxes(objects, monkeypatch):
    rng, pairs = np.random.default_rng(0), []
    spots = np.arange(100_000) % objects
    crowd = np.column_stack([spots % 300 * 100, spots // 300 * 100, np.tile([40, 30, 0], (len(spots), 1))])
    monkeypatch.setattr("planform.geometry.suppression.box_iou", lambda a, b: pairs.append(len(a)) or box_iou(a, b))
    assert len(suppress(crowd + rng.random(crowd.shape), rng.random(len(crowd)), 0.5)) == objects
    assert sum(pairs) < 3 * len(crowd)
