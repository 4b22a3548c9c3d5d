"""The folder a model is kept in: a manifest, NumPy arrays and FAISS indexes. No pickle."""

import hashlib
import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import faiss
import numpy as np
import xxhash
from numpy.typing import NDArray

from siren_model.errors import BundleError

FORMAT = 2
MANIFEST = "manifest.json"
# Bytes. A smaller file is not worth sharing, and a copy in memory outlives damage to the file.
MAPPED_FROM = 4 * 2**20


class Bundle(NamedTuple):
    manifest: dict[str, Any]
    arrays: Mapping[str, NDArray[Any]]
    indexes: Mapping[str, Any]


def write_bundle(folder: Path, bundle: Bundle) -> None:
    """The folder appears whole and on disk, or not at all."""
    if folder.exists() and any(folder.iterdir()):
        raise BundleError(f"{folder} is not empty, and a bundle is never overwritten")
    partial = folder.with_name(f"{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    try:
        for name, array in bundle.arrays.items():
            np.save(partial / f"{name}.npy", array, allow_pickle=False)
        for name, index in bundle.indexes.items():
            # Through Python's file, a full disk is an OSError like any other.
            with (partial / f"{name}.faiss").open("wb") as file:
                faiss.write_index(index, faiss.PyCallbackIOWriter(file.write))  # type: ignore[attr-defined]
        checksums = {file.name: _checksum(file, FORMAT) for file in sorted(partial.iterdir())}
        manifest = bundle.manifest | {"format": FORMAT, "checksums": checksums}
        (partial / MANIFEST).write_text(json.dumps(manifest, indent=1))
        for path in (*partial.iterdir(), partial):
            _flush(path)
        partial.rename(folder)
        _flush(folder.parent)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def read_bundle(folder: Path) -> Bundle:
    """Checks every file, and maps the large ones, so that processes share their memory."""
    try:
        manifest = json.loads((folder / MANIFEST).read_text())
        if manifest["format"] > FORMAT:
            raise BundleError(f"the bundle in {folder} needs a newer siren-recommender")
        arrays, indexes = {}, {}
        for name, checksum in manifest["checksums"].items():
            file = folder / name
            if _checksum(file, manifest["format"]) != checksum:
                raise BundleError(f"{file} is damaged: its checksum is not the manifest's")
            mapped = file.stat().st_size >= MAPPED_FROM
            if file.suffix == ".npy":
                # A plain view: slicing the memmap subclass is several times slower.
                arrays[file.stem] = np.asarray(np.load(file, mmap_mode="r" if mapped else None))
            else:
                indexes[file.stem] = faiss.read_index(str(file), faiss.IO_FLAG_MMAP_IFC * mapped)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise BundleError(f"the bundle in {folder} cannot be read: {error}") from error
    return Bundle(manifest, arrays, indexes)


def _checksum(path: Path, bundle_format: int) -> str:
    """Against damage, not forgery. SHA-256 would take most of the time of a swap."""
    method: Any = hashlib.sha256 if bundle_format == 1 else xxhash.xxh3_128
    with path.open("rb") as file:
        return str(hashlib.file_digest(file, method).hexdigest())


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
