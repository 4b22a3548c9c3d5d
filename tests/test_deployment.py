"""The compose file and the wheel. No Docker engine is needed."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from siren_client import Client
from siren_service.settings import ServiceSettings
from siren_service.store.async_database import POOL_SIZE
from support.camps import SMALL, camp_ratings
from support.servers import Postgres, free_port, require, wait_until

ROOT = Path(__file__).parents[1]
CSV = "user_id,item_id,rating\n" + "".join(
    "{user_id},{item_id},{rating}\n".format(**rating) for rating in camp_ratings()
)


def compose_services(*options):
    command = [require("docker-compose"), *options, "config", "--format=json"]
    return json.loads(subprocess.check_output(command, cwd=ROOT))["services"]


@pytest.fixture(scope="module")
def services():
    return compose_services("--env-file", os.devnull)


def test_compose_publishes_only_the_api_on_loopback_and_checks_every_service(services):
    published = {name: service["ports"] for name, service in services.items() if "ports" in service}
    assert {name: [p["host_ip"] for p in ports] for name, ports in published.items()} == {
        "api": ["127.0.0.1"]
    }
    assert {name for name in services if "healthcheck" not in services[name]} == {"secrets"}
    assert re.search(
        r"^USER siren$", (ROOT / services["api"]["build"]["dockerfile"]).read_text(), re.M
    )
    assert compose_services("--env-file", ".env.example") == services


def test_an_env_file_sets_the_address_port_workers_recipe_schedule_and_zone(tmp_path):
    chosen = {"WORKERS": "3", "RECIPE": "paper", "CRON": "5 * * * *", "TIMEZONE": "Asia/Tokyo"}
    lines = (chosen | {"ADDRESS": "127.0.0.2", "PORT": "81"}).items()
    (tmp_path / "env").write_text("".join(f"SIREN_{name}={value}\n" for name, value in lines))
    services = compose_services("--env-file", tmp_path / "env")
    assert {
        name: services["scheduler"]["environment"][f"SIREN_{name}"] for name in chosen
    } == chosen
    assert [(p["host_ip"], p["published"]) for p in services["api"]["ports"]] == [
        ("127.0.0.2", "81")
    ]


def test_every_variable_of_the_example_reaches_a_setting(services):
    listed = set(re.findall(r"^(SIREN_\w+)=", (ROOT / ".env.example").read_text(), re.M))
    passed = services["api"]["environment"].keys()
    assert listed - passed == {"SIREN_ADDRESS", "SIREN_PORT"}  # which publish the port
    assert passed <= {f"SIREN_{name.upper()}" for name in ServiceSettings.model_fields}


@pytest.mark.parametrize("workers", [1, 7, 64])
def test_postgres_takes_the_connections_of_any_number_of_workers(workers, tmp_path):
    (tmp_path / "env").write_text(f"SIREN_WORKERS={workers}")
    (tmp_path / "docker-entrypoint.sh").symlink_to(shutil.which("echo"))
    command = compose_services("--env-file", tmp_path / "env")["postgres"]["command"]
    unescaped = [word.replace("$$", "$") for word in command]
    given = subprocess.check_output(unescaped, env={"PATH": f"{tmp_path}:/bin"}, text=True)
    (limit,) = re.findall(r"^postgres .*-c max_connections=(\d+)$", given)
    assert int(limit) >= workers * POOL_SIZE + 30


def test_the_image_has_the_projects_python():
    version = (ROOT / ".python-version").read_text().strip()
    assert (ROOT / "docker/Dockerfile").read_text().startswith(f"FROM python:{version}-slim")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The bin folder of a wheel built from only the files that the Dockerfile copies."""
    source, venv = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("venv")
    for line in re.findall(r"^COPY (.*) \S+$", (ROOT / "docker/Dockerfile").read_text(), re.M):
        for name in line.split():
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", source], check=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    install = [ROOT / "scripts/uv", "pip", "install", "--python", venv, "--offline", "--no-deps"]
    subprocess.run([*install, "--no-cache", *source.glob("dist/*.whl")], check=True)
    # Dependencies come from this environment. Its own .pth files, and so the checkout, do not.
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return venv / "bin"


def test_each_services_own_command_and_environment_run_from_the_wheel(
    services, installed, redis, tmp_path
):
    port = free_port()

    def local(text):
        for theirs, ours in {
            "postgres:5432": f"127.0.0.1:{postgres.port}",
            "redis:6379": f"127.0.0.1:{redis.port}",
            "0.0.0.0": "127.0.0.1",
            "8000": str(port),
        }.items():
            text = text.replace(theirs, ours)
        return re.sub(r"(?<![\w/])/(data|secrets)\b", rf"{tmp_path}/\1", text)

    def start(name, command=None, **options):
        settings = {key: local(value) for key, value in services[name]["environment"].items()}
        settings["SIREN_OPTIONS"] = SMALL
        return subprocess.Popen(
            list(map(local, command or services[name]["command"])),
            env=settings | {"PATH": f"{installed}:/usr/bin:/bin", "OMP_NUM_THREADS": "1"},
            cwd=tmp_path,
            text=True,
            **options,
        )

    def is_healthy(name):
        kind, *check = services[name]["healthcheck"]["test"]
        command = ["sh", "-c", *check] if kind == "CMD-SHELL" else check
        return start(name, command, stderr=subprocess.DEVNULL).wait() == 0

    with Postgres() as postgres, ExitStack() as stack:
        assert start("secrets").wait() == 0
        password = Path(local(services["postgres"]["environment"]["POSTGRES_PASSWORD_FILE"]))
        postgres.run(f"ALTER USER siren PASSWORD '{password.read_text().strip()}'")
        postgres.run("CREATE DATABASE siren")
        rules = "host postgres all 127.0.0.1/32 trust\nhost siren all 127.0.0.1/32 scram-sha-256\n"
        (postgres.folder / "pg_hba.conf").write_text(rules)
        postgres.run("SELECT pg_reload_conf()")
        for name in ("api", "scheduler"):
            assert not is_healthy(name)
            stack.callback(stack.enter_context(start(name)).terminate)
        wait_until(lambda: is_healthy("api") and is_healthy("scheduler"), seconds=60)

        importing = start("api", ["siren", "import", "-"], stdin=subprocess.PIPE)
        importing.communicate(CSV)
        assert importing.returncode == 0
        key = start("api", ["siren", "keys", "show"], stdout=subprocess.PIPE).communicate()[0]
        url = f"http://127.0.0.1:{port}"
        assert httpx.get(f"{url}/trending").status_code == 401
        assert httpx.get(f"{url}/console", follow_redirects=True).is_success
        with Client(url, key.strip()) as client:
            wait_until(lambda: client.recommend("a-1")["source"] == "personal", seconds=120)
