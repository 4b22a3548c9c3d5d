"""`siren train` under torchrun, on two ranks in two network namespaces, against one rank.

    python benchmarks/ranks.py FILE...

Each rank has one thread. It needs root and `ip`, to join the namespaces by a virtual cable.
"""

import argparse
import json
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager

from harness import empty_store, show, timed
from support.service import siren

ADDRESSES = ("10.77.0.1", "10.77.0.2")
PORT = 29_400


def ip(*arguments):
    subprocess.run(["ip", *arguments], check=True)


@contextmanager
def two_namespaces():
    """Their names, which are also those of their ends of the cable."""
    names = [f"siren{os.getpid()}-{rank}" for rank in range(2)]
    with ExitStack() as stack:
        for name in names:
            ip("netns", "add", name)
            stack.callback(ip, "netns", "delete", name)
        first, second = ([name, "netns", name] for name in names)
        ip("link", "add", *first, "type", "veth", "peer", "name", *second)
        for name, address in zip(names, ADDRESSES, strict=True):
            ip("-n", name, "address", "add", f"{address}/24", "dev", name)
            for device in ("lo", name):
                ip("-n", name, "link", "set", device, "up")
        yield names


def train_on_two_ranks(names):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2"]
    launcher += [f"--master-addr={ADDRESSES[0]}", f"--master-port={PORT}"]
    training = ["-m", "siren_service", "train", "--cold"]
    ranks = [
        subprocess.Popen(
            ["ip", "netns", "exec", name, *launcher, f"--node-rank={rank}", *training],
            env=os.environ | {"GLOO_SOCKET_IFNAME": name},
            stdout=subprocess.DEVNULL,
        )
        for rank, name in enumerate(names)
    ]
    assert [each.wait() for each in ranks] == [0, 0]


def validation():
    newest = json.loads(siren("models", "list", "--json").stdout)["runs"][0]
    return f"validation nDCG@10 {newest['validation']['ndcg']:.4f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+", metavar="FILE", help="ratings or events")
    parser.set_defaults(prepared=False, sqlite=True)
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    with empty_store(args), two_namespaces() as names:
        siren("import", *args.files)
        _, alone = timed(siren, "train")
        show("One rank", f"{alone:.1f} s", validation())
        _, together = timed(train_on_two_ranks, names)
        show("Two ranks", f"{together:.1f} s, {alone / together:.2f} times as fast", validation())


if __name__ == "__main__":
    main()
