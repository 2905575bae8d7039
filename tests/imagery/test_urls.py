"""Every server here is the test's own, on loopback."""

import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import numpy as np
import pyproj
import pytest
from PIL import Image
from support import COMMAND, UTM, apron, serving, write_raster

from planform import PlanformError
from planform.imagery import web

PIXELS = apron()[0]


def with_world_file():
    write_raster("a.tif", PIXELS, **UTM, profile="BASELINE", tfw="YES")
    return "a.tif"


def with_prj():
    with_world_file()
    Path("a.tif.aux.xml").unlink()
    Path("a.prj").write_text(pyproj.CRS(UTM["crs"]).to_wkt("WKT1_ESRI"))
    return "a.tif"


def with_rpb():
    unit = np.eye(20).tolist()
    rpcs = {"HEIGHT_OFF": 0, "HEIGHT_SCALE": 500, "LONG_OFF": 15, "LAT_OFF": 0, "SAMP_OFF": 320, "LINE_OFF": 240}
    rpcs |= {"LONG_SCALE": 0.0027, "LAT_SCALE": 0.0027, "SAMP_SCALE": 1000, "LINE_SCALE": 1000}
    terms = {"SAMP_NUM": unit[1], "LINE_NUM": [-value for value in unit[2]], "SAMP_DEN": unit[0], "LINE_DEN": unit[0]}
    rpcs |= {f"{name}_COEFF": " ".join(map(str, values)) for name, values in terms.items()}
    write_raster("a.tif", PIXELS, rpcs={name: str(value) for name, value in rpcs.items()}, profile="BASELINE")
    assert Path("a.RPB").exists()
    return "a.tif"


def turned(suffix):
    image = Image.fromarray(PIXELS)
    image.getexif()[0x0112] = 6
    image.save(f"a{suffix}", exif=image.getexif())
    return f"a{suffix}"


def deep_cog():
    write_raster("a.tif", np.tile(PIXELS, (3, 2, 1)).astype(np.uint16) * 7, driver="COG", **UTM)
    return "a.tif"


def assert_same(remote, local):
    assert len(local) >= 5
    assert remote.corners == pytest.approx(local.corners)
    np.testing.assert_allclose(remote.lon, local.lon)


@pytest.mark.parametrize("query", ["", "?token=secret"])
@pytest.mark.parametrize(
    "make", [with_world_file, with_prj, with_rpb, deep_cog, lambda: turned(".jpg"), lambda: turned(".tif")]
)
def test_a_url_is_read_as_the_same_file_on_disk(cli, detector, make, query):
    name = make()
    with serving(Path(), lambda request: None if request.path.endswith(query) else 403) as (address, _):
        remote = detector.detect(f"{address}/{name}{query}")
    assert remote.source == f"{address}/{name}"
    assert_same(remote, detector.detect(name))


@pytest.mark.parametrize(
    "manner",
    [{"ranges": False}, *({"answer": lambda r, s=status: s * (r.command == "HEAD")} for status in (403, 405, 501))],
)
def test_a_server_that_refuses_ranges_or_head(cli, detector, manner):
    write_raster("a.tif", PIXELS, **UTM)
    with serving(Path(), **manner) as (address, _):
        assert_same(detector.detect(f"{address}/a.tif"), detector.detect("a.tif"))


def test_a_file_that_changes_on_the_server_is_read_anew(cli, detector):
    with serving(Path()) as (address, _):
        for count in (5, 2):
            write_raster("a.tif", apron(count=count)[0], **UTM)
            assert len(detector.detect(f"{address}/a.tif")) == count


def test_a_failing_server_is_tried_again_briefly_and_aloud(cli, monkeypatch):
    monkeypatch.setattr(web, "_PAUSE_SECONDS", 0)
    write_raster("a.tif", PIXELS, **UTM)
    failures = iter([500, 503])
    with serving(Path(), lambda request: next(failures, None)) as (address, _):
        outcome = cli("detect", f"{address}/a.tif")
    assert (outcome.err.count("trying again"), "5 found" in outcome.out) == (2, True)
    with serving(Path(), lambda request: 500) as (address, sent):
        *_, last = cli("detect", f"{address}/a.tif?token=secret", status=1).err.splitlines()
    assert (last, len(sent)) == (f"error: {address}/a.tif: the server answered 500 Internal Server Error", 3)


def test_a_server_that_never_answers_times_out(detector, monkeypatch):
    monkeypatch.setattr(web, "_PAUSE_SECONDS", 0)
    monkeypatch.setattr(web, "TIMEOUT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(PlanformError, match="did not answer"):
        detector.detect(f"http://127.0.0.1:{silent.getsockname()[1]}/a.tif")


def test_a_server_that_falls_silent_part_of_the_way_times_out(cli, detector, monkeypatch):
    def stall(request):
        if request.command == "GET" and not request.headers.get("Range", "").startswith("bytes=0-"):
            time.sleep(8)

    monkeypatch.setenv("GDAL_HTTP_LOW_SPEED_TIME", "1")
    monkeypatch.setenv("GDAL_HTTP_MAX_RETRY", "0")
    write_raster("a.tif", PIXELS[:300, :300], **UTM, tiled=True, blockxsize=512, blockysize=512)
    with serving(Path(), stall) as (address, _), pytest.raises(PlanformError, match="cannot read the window"):
        detector.detect(f"{address}/a.tif")


@pytest.fixture
def cloud(cli, monkeypatch):
    """A bucket and a machine's metadata service, both stood in for. Yields what each was asked, and a switch."""
    with_prj()
    Path("bucket").mkdir()
    for file in Path().glob("a.*"):
        shutil.copy(file, "bucket")
    signatures, metadata_requests, private = [], [], []

    def bucket(request):
        signatures.append(request.headers.get("Authorization"))
        return 403 if private and not signatures[-1] else None

    with (
        serving(Path(), bucket) as (address, _),
        serving(Path(), lambda request: metadata_requests.append(request.path)) as (metadata, _),
    ):
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_PROFILE", "AWS_WEB_IDENTITY_TOKEN_FILE"):
            monkeypatch.delenv(name, raising=False)
        variables = {"HOME": str(Path.cwd()), "AWS_S3_ENDPOINT": address.removeprefix("http://"), "AWS_HTTPS": "NO"}
        variables |= {
            "AWS_VIRTUAL_HOSTING": "FALSE",
            "CPL_AWS_EC2_API_ROOT_URL": metadata,
            "CPL_AWS_AUTODETECT_EC2": "NO",
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield signatures, metadata_requests, private


def detect_in_bucket(**variables):
    """In a process of its own, since GDAL holds Python's lock while it asks for sidecars, and keeps credentials."""
    command = [*COMMAND, "detect", "s3://bucket/a.tif"]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=60)


def test_a_public_bucket_needs_no_credentials_and_no_metadata_service_is_asked(cloud, cli):
    signatures, metadata_requests, _ = cloud
    assert detect_in_bucket().stdout == cli("detect", "a.tif").out.replace("a.tif", "s3://bucket/a.tif")
    assert (set(signatures), metadata_requests) == ({None}, [])


def test_a_private_bucket_takes_the_users_credentials_and_the_machines_role_only_if_asked(cloud):
    _, metadata_requests, private = cloud
    private.append(True)
    assert "PLANFORM_MACHINE_ROLE=1" in detect_in_bucket().stderr
    assert "5 found" in detect_in_bucket(AWS_ACCESS_KEY_ID="made-up", AWS_SECRET_ACCESS_KEY="made-up").stdout
    assert metadata_requests == []
    assert detect_in_bucket(PLANFORM_MACHINE_ROLE="1").returncode == 1
    assert metadata_requests
