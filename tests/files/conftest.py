import argparse
from itertools import count

import pytest

from siren_service.cli import main
from siren_service.commands.importing import add_file_options
from siren_service.files.loading import load_ratings
from siren_service.store import bulk


@pytest.fixture
def file(tmp_path):
    """Saves text or bytes, in a folder whose name could pass for a pattern."""
    folder, numbers = tmp_path / "it's [new] *", count()
    folder.mkdir()

    def save(content):
        path = folder / f"{next(numbers)}.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return save


@pytest.fixture
def read(file):
    """A file's ratings as (user, item, rating, seconds or None), without a store."""

    def rows(content, *options):
        parser = argparse.ArgumentParser()
        add_file_options(parser)
        (found,) = load_ratings([[file(content)]], parser.parse_args(options))
        columns = zip(found.users, found.items, found.values, found.times, strict=True)
        return [
            (found.user_ids[user], found.item_ids[item], value, time if time == time else None)
            for user, item, value, time in columns
        ]

    return rows


@pytest.fixture
def small_batches(monkeypatch):
    """A small file is stored as a large one is."""
    for name, size in {"POSTGRES_BATCH": 40, "SQLITE_BATCH": 40, "LARGE_IMPORT": 1}.items():
        monkeypatch.setattr(bulk, name, size)


@pytest.fixture
def siren(capsys):
    """Runs a command. Returns its output, or its error if it is expected to fail."""

    def run(*arguments, fails=False):
        capsys.readouterr()
        status = main(arguments)
        out, err = capsys.readouterr()
        assert bool(status) == fails, out + err
        return err if fails else out

    return run


@pytest.fixture
def stored(siren):
    """The lines of an export, without the header."""
    return lambda *options: siren("export", *options).splitlines()[1:]
