"""Real Postgres and Redis on loopback, started from the installed programs."""

import glob
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import fsspec
import psutil
import psycopg
import pytest


def require(program):
    """The program's path. A missing one fails in CI and is a named skip elsewhere."""
    folders = sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True)
    found = shutil.which(program, path=os.pathsep.join([*folders, os.environ["PATH"], "/usr/sbin"]))
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=30, ignoring=()):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(*ignoring):
            if value := condition():
                return value
        time.sleep(0.05)
    raise TimeoutError(f"still false after {seconds} s: {condition}")


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


class Process:
    """A server of our own, which a test may kill, freeze and start again."""

    stop_signal = signal.SIGTERM
    process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def family(self):
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]

    def signal_all(self, number):
        family = self.family()
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.send_signal(number)
        return family

    def kill(self):
        family = self.signal_all(signal.SIGKILL)
        self.process.wait()
        wait_until(lambda: not any(map(is_alive, family)))

    @contextmanager
    def frozen(self):
        self.signal_all(signal.SIGSTOP)
        try:
            yield
        finally:
            self.signal_all(signal.SIGCONT)

    def stop(self):
        if self.process.poll() is None:
            self.process.send_signal(self.stop_signal)
            try:
                self.process.wait(20)
            except subprocess.TimeoutExpired:
                self.kill()
                raise


class Postgres(Process):
    stop_signal = signal.SIGQUIT

    def __init__(self, *options, on_disk=False):
        self.options = options
        self.port = free_port()
        initdb = require("initdb")
        # A database for each test is hundreds of files, which a disk is slow to delete.
        roomy = os.path.isdir("/dev/shm") and shutil.disk_usage("/dev/shm").free > 2**32
        parent = "/dev/shm" if roomy and not on_disk else None
        self.folder = Path(tempfile.mkdtemp(prefix="siren-postgres-", dir=parent))
        # Postgres refuses to run as root.
        self.account = {"user": "nobody"} if os.geteuid() == 0 else {}
        if self.account:
            shutil.chown(self.folder, "nobody")
        flags = ["--username=siren", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        subprocess.run(
            [initdb, *flags, self.folder], check=True, capture_output=True, cwd="/", **self.account
        )

    def start(self):
        address = ["-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        self.process = subprocess.Popen(
            [require("postgres"), "-D", self.folder, *address, *self.options],
            stderr=subprocess.DEVNULL,
            cwd="/",
            **self.account,
        )
        wait_until(lambda: self.run("SELECT 1"), ignoring=[psycopg.OperationalError])

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def url(self, database="postgres"):
        return f"postgresql://siren@127.0.0.1:{self.port}/{database}"

    def run(self, sql):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            return connection.execute(sql).statusmessage

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        self.run(f"CREATE DATABASE {name}")
        return self.url(name)


class PgBouncer(Process):
    """In transaction mode, in front of every database of that server."""

    def __init__(self, postgres):
        self.postgres, self.port = postgres, free_port()
        self.folder = tempfile.TemporaryDirectory(prefix="siren-pgbouncer-")

    def start(self):
        folder = Path(self.folder.name)
        folder.chmod(0o755)
        (folder / "users.txt").write_text('"siren" ""\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = {folder}/users.txt\n"
            "pool_mode = transaction\ndefault_pool_size = 6\nserver_round_robin = 1\n"
        )
        self.process = subprocess.Popen(
            [require("pgbouncer"), folder / "pgbouncer.ini"],
            stderr=subprocess.DEVNULL,
            cwd="/",
            **self.postgres.account,
        )
        wait_until(lambda: accepts(self.port))

    def new_database(self):
        return self.postgres.new_database().replace(f":{self.postgres.port}/", f":{self.port}/")


class Redis(Process):
    stop_signal = signal.SIGKILL

    def __init__(self, *options):
        self.options = options
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.folder = tempfile.TemporaryDirectory(prefix="siren-redis-")

    def start(self):
        address = ["--bind", "127.0.0.1", "--port", str(self.port), *self.options]
        self.process = subprocess.Popen(
            [require("redis-server"), *address, "--save", "", "--dir", self.folder.name],
            stdout=subprocess.DEVNULL,
        )
        wait_until(lambda: accepts(self.port))


class S3(Process):
    """SeaweedFS, with one bucket. `environment` points s3fs at it."""

    stop_signal = signal.SIGKILL
    url = "s3://models/siren"

    def __init__(self):
        self.port = free_port()
        self.folder = tempfile.TemporaryDirectory(prefix="siren-s3-")
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": uuid.uuid4().hex,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self.files = fsspec.filesystem(
            "s3",
            endpoint_url=self.environment["AWS_ENDPOINT_URL"],
            key=self.environment["AWS_ACCESS_KEY_ID"],
            secret=self.environment["AWS_SECRET_ACCESS_KEY"],
            client_kwargs={"region_name": self.environment["AWS_DEFAULT_REGION"]},
            use_listings_cache=False,
        )

    def start(self):
        ports = [
            f"-{part}.port{kind}={self.port if (part, kind) == ('s3', '') else free_port()}"
            for part in ("master", "volume", "filer", "s3")
            for kind in ("", ".grpc")
        ]
        options = ["-s3", "-s3.port.iceberg=0", "-master.telemetry=false", "-volume.max=20"]
        options += ["-master.peers=none"]  # or it waits for an election
        self.process = subprocess.Popen(
            [
                *(require("weed"), "server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
                *(f"-dir={self.folder.name}", "-master.volumeSizeLimitMB=64", *options, *ports),
            ],
            env=os.environ | self.environment,
            cwd=self.folder.name,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        wait_until(lambda: accepts(self.port), seconds=90)
        wait_until(self._warm_up, seconds=90, ignoring=[OSError])

    def _warm_up(self):
        """A new server stalls on an early write, which can land long after the client gave up."""
        self.files.makedirs("models", exist_ok=True)
        for _ in range(5):
            self.files.pipe("models/warm-up", b"x")
        return True
