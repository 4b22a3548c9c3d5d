"""Time the whole `siren import` command against a bare COPY into an equally indexed table."""

import os
import statistics
import time

import psycopg

from generate import generate, write
from harness import cost_of, empty_store, parser_for, show

REPEATS = 3


def bare_copy(path):
    with path.open("rb") as file, psycopg.connect(os.environ["SIREN_DATABASE_URL"]) as connection:
        columns = ["user_key", "item_id", "rating", "rated_at"][: file.readline().count(b",") + 1]
        connection.execute("CREATE TABLE bare (LIKE ratings INCLUDING ALL)")
        started = time.perf_counter()
        statement = f"COPY bare ({', '.join(columns)}) FROM STDIN (FORMAT csv)"
        with connection.cursor().copy(statement) as copy:
            while block := file.read(2**16):
                copy.write(block)
        connection.commit()
        return time.perf_counter() - started


def compare(label, path, args):
    rounds = []
    for _ in range(REPEATS):
        with empty_store(args):
            first, again = (cost_of("import", path).seconds for _ in range(2))
            rounds.append((bare_copy(path), first, again))
    copy, first, again = map(statistics.median, zip(*rounds, strict=True))
    show(label, f"{copy:.2f} s", f"{first:.2f} s", f"{first / copy:.2f}", f"{again:.2f} s")


def main():
    args = parser_for(__doc__).parse_args()
    with empty_store(args) as folder:
        path = folder / "ratings.csv"
        folds = sorted((args.data / "ml-1m").glob("fold*.csv"))
        path.write_bytes(b"".join(fold.read_bytes() for fold in folds))
        show("File", "Bare `COPY`", "Import", "Ratio", "Importing again")
        compare("ML-1M, its five folds in a row", path, args)
        write(generate(1_000_000, 25_000, 10_000), path)
        compare("A million generated, dated, in order of time", path, args)


if __name__ == "__main__":
    main()
