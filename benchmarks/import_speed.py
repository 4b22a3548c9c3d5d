"""Time whole `siren import` and `siren export` commands against a bare COPY.

The COPY in sends the same file to a table with the same indexes. The COPY out writes the table as
it lies: in no order, with keys for users and numbers for times.
"""

import os
import statistics
import subprocess

import numpy as np
import psycopg

from generate import generate, write
from harness import cost_of, empty_store, parser_for, require, show, timed

COLUMNS = {
    "ratings": ["user_key", "item_id", "rating", "rated_at"],
    "events": ["user_key", "item_id", "kind", "occurred_at"],
}
KINDS = np.array(["return", "view", "view", "view", "cart", "purchase"], object)  # by stars


def bare_copy_in(path, table):
    with path.open("rb") as file, psycopg.connect(os.environ["SIREN_DATABASE_URL"]) as connection:
        columns = COLUMNS[table][: file.readline().count(b",") + 1]
        connection.execute(f"CREATE TABLE bare (LIKE {table} INCLUDING ALL)")
        statement = f"COPY bare ({', '.join(columns)}) FROM STDIN (FORMAT csv)"
        with connection.cursor().copy(statement) as copy:
            while block := file.read(2**16):
                copy.write(block)


def bare_copy_out(table):
    statement = f"COPY {table} TO STDOUT (FORMAT csv)"
    command = [require("psql"), "-Xq", os.environ["SIREN_DATABASE_URL"], "-c", statement]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)


def compare(label, path, table, args):
    rounds = []
    for _ in range(args.repeats):
        with empty_store(args):
            first = cost_of("import", path).seconds
            again = cost_of("import", path).seconds
            copy_in = timed(bare_copy_in, path, table)[1]
            copy_out = timed(bare_copy_out, table)[1]
            export = cost_of("export", *(["--events"] if table == "events" else [])).seconds
            rounds.append((copy_in, first, again, copy_out, export))
    copy_in, first, again, copy_out, export = map(statistics.median, zip(*rounds, strict=True))
    show(
        label,
        *(f"{copy_in:.2f} s", f"{first:.2f} s", f"{first / copy_in:.2f}", f"{again:.2f} s"),
        *(f"{copy_out:.2f} s", f"{export:.2f} s", f"{export / copy_out:.2f}"),
    )


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the generated files")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", choices=("ml-1m", "ratings", "events"))
    args = parser.parse_args()
    with empty_store(args) as folder:
        path = folder / "rows.csv"
        show("File", "`COPY` in", "Import", "Ratio", "Again", "`COPY` out", "Export", "Ratio")
        if args.only in (None, "ml-1m"):
            folds = sorted((args.data / "ml-1m").glob("fold*.csv"))
            path.write_bytes(b"".join(fold.read_bytes() for fold in folds))
            compare("ML-1M, its five folds in a row", path, "ratings", args)
        rows = generate(args.rows, args.rows // 40, args.rows // 100)
        if args.only in (None, "ratings"):
            compare(f"{args.rows:,} ratings, in order of time", write(rows, path), "ratings", args)
        if args.only in (None, "events"):
            user_id, item_id, stars, timestamp = rows.values()
            log = {"user": user_id, "item": item_id, "event": KINDS[stars], "time": timestamp}
            compare(f"{args.rows:,} events, in order of time", write(log, path), "events", args)


if __name__ == "__main__":
    main()
