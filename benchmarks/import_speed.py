"""Time `siren import` against a bare COPY, and at growing sizes.

    SIREN_DATABASE_URL=postgresql://... python benchmarks/import_speed.py DATA
    SIREN_DATABASE_URL=postgresql://... python benchmarks/import_speed.py --generate 2e6 2e7

DATA holds ml-1m/fold*.csv. The URL is only used to create scratch databases on that server, which
are dropped again. Import times are of the whole command, from the start of Python to its exit.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import duckdb
import psycopg
from sqlalchemy import make_url

SIREN = [sys.executable, "-m", "siren_service"]


@contextmanager
def scratch_database():
    server, name = os.environ["SIREN_DATABASE_URL"], f"import_speed_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            yield make_url(server).set(database=name).render_as_string(hide_password=False)
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def siren(url, *arguments):
    """Seconds, and the peak memory in MB."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [*SIREN, *arguments],
        env=os.environ | {"SIREN_DATABASE_URL": url},
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def bare_copy(url, path, table):
    with path.open("rb") as file:
        columns = ["user_key", "item_id", "rating", "rated_at"][: file.readline().count(b",") + 1]
        file.seek(0)
        with psycopg.connect(url) as connection:
            connection.execute(table)
            started = time.perf_counter()
            statement = f"COPY bare ({', '.join(columns)}) FROM STDIN (FORMAT csv)"
            with connection.cursor().copy(statement) as copy:
                while block := file.read(2**16):
                    copy.write(block)
    return time.perf_counter() - started


def compare(label, path, repeats):
    rounds = []
    for _ in range(repeats):
        with scratch_database() as url:
            first, _ = siren(url, "import", path)
            again, _ = siren(url, "import", path)
            copy = bare_copy(url, path, "CREATE TABLE bare (LIKE ratings INCLUDING ALL)")
        rounds.append((copy, first, again))
    copy, first, again = map(statistics.median, zip(*rounds, strict=True))
    ratio = first / copy
    print(f"{label}\n  COPY {copy:.2f} s, import {first:.2f} s ({ratio:.2f}x), again {again:.2f} s")


def generate(path, rows):
    """In order of time, as a site logs them: 40 ratings a user, and 100 an item, skewed."""
    duckdb.execute(
        f"""COPY (SELECT n % {rows // 40} * 7919 % {rows // 40},
                         n // {rows // 40} + 40 * floor((hash(n) / 2^64)^2 * {rows // 4000})::INT,
                         1 + hash(n, 1) % 5, 1200000000 + n * 10
                  FROM range({rows}) AS numbers(n)) TO '{path}' (HEADER false)"""
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--generate", nargs="+", type=float, default=[], metavar="ROWS")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "ratings.csv"
        if args.data:
            folds = sorted((args.data / "ml-1m").glob("fold*.csv"))
            path.write_bytes(b"".join(fold.read_bytes() for fold in folds))
            compare("ML-1M, its five folds in a row", path, args.repeats)
            generate(path, 1_000_000)
            compare("A million generated, dated, in order of time", path, args.repeats)
        for rows in map(int, args.generate):
            generate(path, rows)
            with scratch_database() as url:
                seconds, memory = siren(url, "import", path)
            print(f"{rows:,} generated: {seconds:.1f} s, {memory:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
