"""Where bundles are kept: a folder under SIREN_HOME, copied to SIREN_MODEL_URL if that is set.

In a bucket, the rights to put, get and delete objects under the URL's prefix are enough.
"""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from siren_model.bundle.files import MANIFEST
from siren_model.bundle.model import Model
from siren_model.errors import BundleError
from siren_service.settings import ServiceSettings


class Bundles:
    def __init__(self, settings: ServiceSettings) -> None:
        self.folder = settings.home / "models"
        self._url = settings.model_url

    def save(self, version: str, model: Model) -> None:
        model.save(self.folder / version)
        if self._url:
            with self._remote() as (remote, root):
                if _has_folders(remote):
                    remote.makedirs(f"{root}/{version}", exist_ok=True)
                # The manifest goes last, so that a bundle that has one is whole.
                files = (self.folder / version).iterdir()
                for file in sorted(files, key=lambda file: file.name == MANIFEST):
                    remote.put_file(str(file), f"{root}/{version}/{file.name}")

    def load(self, version: str) -> Model:
        if not self._url:
            return Model.load(self.folder / version)
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / "download.lock"):  # a machine's workers share one copy
            try:
                return Model.load(self.folder / version)
            except BundleError:
                self._download(version)
                return Model.load(self.folder / version)

    def loadable(self, version: str | None) -> Model | None:
        with suppress(BundleError):
            return self.load(version) if version else None
        return None

    def is_missing(self, version: str) -> bool:
        """A quick look, which reads no file and takes a bucket's copy on trust."""
        return not self._url and not (self.folder / version / MANIFEST).exists()

    def versions(self, *, remote: bool = False) -> list[str]:
        """With `remote`, also those in the bucket, if it may be listed."""
        paths = list(self.folder.glob("*"))
        if remote and self._url:
            with self._remote() as (files, root), suppress(FileNotFoundError, PermissionError):
                paths += map(Path, files.ls(root, detail=False))
        return sorted({path.stem for path in paths})

    def delete(self, versions: Iterable[str], *, remote: bool = False) -> None:
        """This machine's copy goes last, so that a failed delete is tried again."""
        for version in versions:
            if remote and self._url:
                self._delete_remote(version)
            for name in (version, f"{version}.partial"):
                with suppress(FileNotFoundError):
                    shutil.rmtree(self.folder / name)

    def _delete_remote(self, version: str) -> None:
        with self._remote() as (remote, root), suppress(FileNotFoundError):
            folder = f"{root}/{version}"
            try:
                names = [Path(path).name for path in remote.ls(folder, detail=False)]
            except PermissionError:
                local = [file.name for file in (self.folder / version).glob("*")]
                names = local or _file_names(remote, folder)
            # One at a time, since S3's bulk delete does not raise when it is refused.
            for name in sorted(names, key=lambda name: name == MANIFEST):
                remote.rm_file(f"{folder}/{name}")
            if _has_folders(remote):
                remote.rmdir(folder)

    def _download(self, version: str) -> None:
        partial = self.folder / f"{version}.partial"
        with self._remote() as (remote, root):
            self.delete([version])
            partial.mkdir()
            for name in _file_names(remote, f"{root}/{version}"):
                remote.get_file(f"{root}/{version}/{name}", str(partial / name))
            partial.rename(self.folder / version)

    @contextmanager
    def _remote(self) -> Iterator[tuple[Any, str]]:
        import fsspec

        try:
            files, root = fsspec.url_to_fs(self._url)
            files.invalidate_cache()
            yield files, root.rstrip("/")
        except Exception as error:  # each of fsspec's back ends has errors of its own
            raise BundleError(f"SIREN_MODEL_URL cannot be used: {error!r}") from error


def _has_folders(remote: Any) -> bool:
    """An object store has none, and would take the making of one for the making of a bucket."""
    return not remote.async_impl  # which those of S3, Google and Azure all are


def _file_names(remote: Any, folder: str) -> list[str]:
    checksums = json.loads(remote.cat_file(f"{folder}/{MANIFEST}"))["checksums"]
    return [*(Path(name).name for name in checksums), MANIFEST]
