"""Where bundles are kept: a folder under SIREN_HOME, copied to SIREN_MODEL_URL if that is set."""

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

    def versions(self, *, remote: bool = False) -> list[str]:
        paths = list(self.folder.glob("*"))
        if remote and self._url:
            with self._remote() as (files, root), suppress(FileNotFoundError):
                paths += map(Path, files.ls(root, detail=False))
        return sorted({path.stem for path in paths})

    def delete(self, versions: Iterable[str], *, remote: bool = False) -> None:
        for version in versions:
            for name in (version, f"{version}.partial"):
                shutil.rmtree(self.folder / name, ignore_errors=True)
            if remote and self._url:
                with self._remote() as (files, root), suppress(FileNotFoundError):
                    files.rm(f"{root}/{version}", recursive=True)

    def _download(self, version: str) -> None:
        self.delete([version])
        partial = self.folder / f"{version}.partial"
        with self._remote() as (remote, root):
            partial.mkdir()
            for path in remote.ls(f"{root}/{version}", detail=False):
                remote.get_file(path, str(partial / Path(path).name))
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
