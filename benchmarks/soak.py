"""End to end under wrk: serve ML-1M on two workers, post ratings, retrain, and swap 50 times."""

import csv
import itertools
import signal

from harness import ADMIN_KEY, KEY, empty_store, megabytes, parser_for, sample_ids, show, wrk
from siren_service.settings import load_settings
from support.service import Api, siren

SWAPS, RETRAIN_EVERY, POSTED_EACH_SWAP = 50, 7, 1_000
LONGEST_SECONDS = 900


def disk_megabytes():
    files = (load_settings().home / "models").glob("*/*")
    return sum(file.stat().st_size for file in files) / 1e6


def swap(api, number):
    """A new model now and then, and otherwise the other of the two newest."""
    if number % RETRAIN_EVERY == 1:
        api.http.post("/models/release").raise_for_status()
        siren("train")
    else:
        registry = api.http.get("/models").json()
        newest = [run["version"] for run in registry["runs"] if run["has_bundle"]][:2]
        newest.remove(registry["active"])
        api.http.post(f"/models/{newest[0]}/activate").raise_for_status()
    for _ in range(2):
        api.wait_for_model(api.http.get("/models").json()["active"])


def main():
    args = parser_for(__doc__).parse_args()
    posted_fold, *folds = sorted((args.data / "ml-1m").glob("fold*.csv"))
    with empty_store(args), posted_fold.open() as file:
        siren("import", *folds)
        siren("train")
        rows = ({"user_id": u, "item_id": i, "rating": int(r)} for u, i, r in csv.reader(file))
        with Api(api_key=KEY, admin_key=ADMIN_KEY, workers=2, access_log=False) as api:
            with wrk(api.url, "fresh", *sample_ids(api), LONGEST_SECONDS) as load:
                show("Swaps", "Memory of the server", "Bundles on disk")
                for number in range(1, SWAPS + 1):
                    api.client.rate_many(itertools.islice(rows, POSTED_EACH_SWAP))
                    swap(api, number)
                    if number % 10 == 0:
                        memory = sum(megabytes(each, "pss") for each in api.family())
                        show(number, f"{memory:.0f} MB", f"{disk_megabytes():.0f} MB")
                assert load["process"].poll() is None, "the load ended before the swaps did"
                load["process"].send_signal(signal.SIGINT)
            print(f"{load['requests']:,} lists, {load['failed']} failed")


if __name__ == "__main__":
    main()
