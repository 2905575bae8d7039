"""A file on a web server: whether it answers, what lies beside it, and downloads."""

import logging
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlsplit, urlunsplit

import requests

from planform.errors import PlanformError
from planform.files import writing
from planform.imagery.gdal_files import RETRIES, TIMEOUT_SECONDS
from planform.imagery.pictures import PICTURE_SUFFIXES
from planform.imagery.sources import companion_names, public_name

log = logging.getLogger(__name__)

MAX_DOWNLOAD_BYTES = 50 * 10**9
_PAUSE_SECONDS = 1
_CHUNK_BYTES = 2**20
_AT_ONCE = 8
_NEEDS_CREDENTIALS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
_WORTH_A_RETRY = (408, 429, 500, 502, 503, 504)


class RemoteFile:
    """Making one asks the server about the file and its sidecars."""

    def __init__(self, url: str) -> None:
        self._name = public_name(url)
        try:
            self._parts = urlsplit(url)
        except ValueError as error:
            raise PlanformError(f"{self._name}: {error}") from None
        self.path = self._parts.path
        with self._get(self.path, first_byte_only=True) as answer:
            status = answer.status_code
            if not answer.ok and status not in _NEEDS_CREDENTIALS:
                raise PlanformError(f"{self._name}: the server answered {status} {answer.reason}")
        # GDAL may have credentials of its own; and a VRT's sources are beside it, on the server.
        self._is_open_to_us = status not in _NEEDS_CREDENTIALS
        self.can_be_downloaded = self._is_open_to_us and not self.path.lower().endswith(".vrt")
        self._takes_ranges = status == HTTPStatus.PARTIAL_CONTENT
        self.sidecars: list[str] = []
        self._takes_head = True
        if self.can_be_downloaded:
            with ThreadPoolExecutor(_AT_ONCE) as pool:
                head = pool.submit(self._answers_head)
                names = companion_names(self.path)
                self.sidecars = [
                    name for name, there in zip(names, pool.map(self._exists, names), strict=True) if there
                ]
                self._takes_head = head.result()

    @property
    def can_be_read_in_parts(self) -> bool:
        """Pictures are decoded whole. Of sidecars, only those that describe a TIFF can be read apart from it."""
        suffix = Path(self.path).suffix.lower()
        has_mask = any(name.lower().endswith(".msk") for name in self.sidecars)
        separable = not self.sidecars or (suffix in (".tif", ".tiff") and not has_mask)
        return not self.can_be_downloaded or (self._takes_ranges and suffix not in PICTURE_SUFFIXES and separable)

    @property
    def gdal_options(self) -> dict[str, str]:
        """What GDAL should do with this server."""
        options = {} if self._takes_head else {"CPL_VSIL_CURL_USE_HEAD": "NO"}
        if self._is_open_to_us:
            # It would ask for dozens of sidecars one by one, with Python's lock held, and for none behind a query.
            options["GDAL_DISABLE_READDIR_ON_OPEN"] = "EMPTY_DIR"
        return options

    def download(self, files: Mapping[str, Path]) -> None:
        """Fetch the file, or sidecars. `files` says where each path on the server is to go."""
        for path in files:
            with self._get(path) as answer, writing(files[path]), files[path].open("wb") as file:
                try:
                    answer.raise_for_status()
                    for chunk in answer.iter_content(_CHUNK_BYTES):
                        if file.write(chunk) and file.tell() > MAX_DOWNLOAD_BYTES:
                            raise PlanformError(f"{self._name}: a download may have at most 50 GB")
                except requests.RequestException:
                    raise PlanformError(f"{self._name}: the download broke off") from None

    def _url_of(self, path: str) -> str:
        return urlunsplit(self._parts._replace(path=path))

    def _get(self, path: str, first_byte_only: bool = False) -> requests.Response:
        """A passing failure is tried again. The library's own messages would show the URL's secrets."""
        headers = {"Range": "bytes=0-0"} if first_byte_only else {}
        for attempt in range(RETRIES + 1):
            try:
                answer = requests.get(self._url_of(path), headers=headers, stream=True, timeout=TIMEOUT_SECONDS)
                if answer.status_code not in _WORTH_A_RETRY:
                    return answer
                answer.close()
                trouble = f"the server answered {answer.status_code} {answer.reason}"
            except requests.Timeout:
                trouble = f"the server did not answer within {TIMEOUT_SECONDS} s"
            except requests.exceptions.SSLError:
                raise PlanformError(f"{self._name}: the server's certificate cannot be verified") from None
            except requests.RequestException:
                trouble = "the server cannot be reached"
            if attempt < RETRIES:
                if path == self.path:
                    log.warning(f"{self._name}: {trouble}; trying again")
                time.sleep(_PAUSE_SECONDS * 2**attempt)
        beside = "" if path == self.path else f" for {Path(path).name} beside it"
        raise PlanformError(f"{self._name}: {trouble}{beside}")

    def _exists(self, path: str) -> bool:
        """Some servers answer any name with a web page."""
        with self._get(path, first_byte_only=True) as answer:
            return answer.ok and "html" not in answer.headers.get("Content-Type", "")

    def _answers_head(self) -> bool:
        try:
            return requests.head(self._url_of(self.path), allow_redirects=True, timeout=TIMEOUT_SECONDS).ok
        except requests.RequestException:
            return False
