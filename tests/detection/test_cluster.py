import os
import signal
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import UTM, apron, write_raster

from planform import PlanformError
from planform.detection import cluster
from planform.detection.search import checked_search


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder, (pixels, _) = tmp_path_factory.mktemp("scenes"), apron(1000, 1000, 12)
    Image.fromarray(pixels).save(folder / "small.jpg")
    large = write_raster(folder / "large.tif", np.tile(pixels, (6, 6, 1)), tiled=True, **UTM)
    return [str(large), str(folder / "missing.png"), str(folder / "small.jpg")]


def test_ray_gives_the_local_result_even_when_a_worker_is_killed(sources, detector, monkeypatch, tmp_path):
    find, victim = cluster._find, str(tmp_path / "victim")

    def die_once(*arguments):
        try:
            os.close(os.open(victim, os.O_CREAT | os.O_EXCL))
        except FileExistsError:
            Path(f"{victim}-{os.getpid()}").touch()
            return find(*arguments)
        return os.kill(os.getpid(), signal.SIGKILL)

    monkeypatch.setattr(cluster, "_find", die_once)
    monkeypatch.setattr(cluster, "usable_cores", lambda: 2)
    search = checked_search(detector.manifest, 0.5)
    local = list(detector.stream(sources, search))
    with cluster.ray_workers("local", detector) as workers:
        import ray

        assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
        assert "dashboard" not in ray._private.worker._global_node.all_processes
        spread = list(detector.stream(sources, search, workers=workers))
    assert Path(victim).exists()
    assert list(tmp_path.glob("victim-*"))
    assert isinstance(spread[1], PlanformError)
    assert len(local[0]) == 36 * 12
    for here, there in zip(local[::2], spread[::2], strict=True):
        assert here.scene == there.scene
        assert np.sort(there.corners, 0) == pytest.approx(np.sort(here.corners, 0), abs=0.01)


def test_the_command_takes_relative_paths_to_the_cluster(cli):
    Image.fromarray(apron()[0]).save("a.png")
    assert cli("detect", "a.png", "--ray", "local").out == cli("detect", "a.png").out
