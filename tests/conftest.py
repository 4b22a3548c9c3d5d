import atexit
import gc
import os

import pytest
from hypothesis import settings as hypothesis_settings

from siren_service.settings import load_settings
from siren_service.store.database import open_database
from support.servers import Postgres, Redis

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

# A developer's own settings must never point the tests at real data.
for name in [name for name in os.environ if name.startswith("SIREN_")]:
    del os.environ[name]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file stays in one process. So do files that share a site, which then run in one order."""
    with_site = {item.path for item in items if "site" in item.fixturenames}
    for item in items:
        is_shared = item.path in with_site or item.path.parent.name == "console"
        group = item.path.parent.name if is_shared else item.location[0]
        item.add_marker(pytest.mark.xdist_group(group))
    # Quick files come last, so that the processes finish together.
    items.sort(key=lambda item: item.path.parent.name in ("catalogue", "files", "ranking"))


def pytest_sessionfinish():
    # `siren import` skips the last collection of garbage, and torch's libraries would report leaks.
    atexit.unregister(gc.freeze)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("SIREN_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def postgres():
    with Postgres("-c", "fsync=off") as server:
        yield server


@pytest.fixture(scope="session")
def redis():
    with Redis() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, monkeypatch):
    """Points the environment at an empty store of each kind."""
    if request.param == "postgres":
        monkeypatch.setenv("SIREN_DATABASE_URL", request.getfixturevalue("postgres").new_database())
    return request.param


@pytest.fixture
def database(store):
    with open_database(load_settings()) as opened:
        yield opened
