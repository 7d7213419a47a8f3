"""A named file is bundled with nnexp, is downloaded to the cache, or is on the user's disk."""

import hashlib
import os
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from nnexp.data.settings import BUNDLED, CORPUS, DataSettings, Download
from nnexp.errors import NnexpError
from nnexp.utils import bundled

TIMEOUT_SECONDS = 5


def cache_folder() -> Path:
    if folder := os.environ.get("NNEXP_DATA_DIR"):
        return Path(folder).expanduser().absolute()
    import pooch

    return pooch.os_cache("nnexp")


def locate(file: str) -> Path:
    if file.startswith(BUNDLED):
        return bundled.DATA / file.removeprefix(BUNDLED)
    if file.startswith(CORPUS):
        return cache_folder() / file.removeprefix(CORPUS)
    return Path(file)


def corpus_is_cached(settings: DataSettings) -> bool:
    return not _missing(_needed(settings))


def fetch(settings: DataSettings) -> None:
    """Download the corpus, with any companion files, unless all that is read is there."""
    needed = _missing(_needed(settings))
    if not needed:
        return
    for download in needed:
        try:
            _download(download)
        except (OSError, ValueError) as error:
            raise NnexpError(_how_to_supply(settings, error)) from None
    for companion in _missing(settings.downloads):
        with suppress(OSError, ValueError):
            _download(companion)


def verify(settings: DataSettings) -> None:
    """Raise an error unless the cache has the corpus's true files. A user may have filled it."""
    for download in _needed(settings):
        path = cache_folder() / download.file
        try:
            with path.open("rb") as file:
                checksum = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise NnexpError(f"{path}: {error.strerror}.") from None
        if checksum != download.sha256:
            raise NnexpError(
                f"{path} is not the file that data={settings.name} stands for: its SHA-256 is "
                f"{checksum}, not {download.sha256}. Move it away, and nnexp downloads it again."
            )
    # In a corpus that is a folder, a stray file would become a class.
    for name in settings.paths():
        expected = {cache_folder() / download.file for download in settings.downloads_of(name)}
        if not expected:
            continue
        for path in locate(name).rglob("[!.]*"):
            if path.is_file() and path not in expected:
                raise NnexpError(f"{path} is no part of data={settings.name}. Move it away.")


def _needed(settings: DataSettings) -> list[Download]:
    files = settings.paths()
    return list(dict.fromkeys(d for file in files for d in settings.downloads_of(file)))


def _missing(downloads: Iterable[Download]) -> list[Download]:
    return [download for download in downloads if not (cache_folder() / download.file).is_file()]


def _download(download: Download) -> None:
    import pooch

    target = cache_folder() / download.file
    target.parent.mkdir(parents=True, exist_ok=True)
    # Parallel runs may be reading the corpus's folder, so nothing unfinished goes there.
    with tempfile.TemporaryDirectory(dir=cache_folder()) as scratch:
        fetched = pooch.retrieve(
            download.url,
            f"sha256:{download.sha256}",
            fname=target.name,
            path=scratch,
            downloader=pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS),
        )
        Path(fetched).replace(target)


def _how_to_supply(settings: DataSettings, error: Exception) -> str:
    response = getattr(error, "response", None)
    if response is not None:
        cause = f"the server answered {response.status_code}"
    elif not isinstance(error, OSError):
        cause = "what the server sent has the wrong SHA-256"
    else:
        cause = f"{error.strerror}: {error.filename}" if error.filename else "no connection"
    files = "".join(f"\n  {d.file}  from  {d.url}" for d in _missing(_needed(settings)))
    return (
        f"data={settings.name} is not cached, and could not be downloaded ({cause}).\n"
        f"Save these files under {cache_folder()}, or set NNEXP_DATA_DIR to a folder "
        f"that holds them:{files}"
    )
