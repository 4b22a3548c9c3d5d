"""For scripts/demo: finds a free port, and prints what to try once the server is up."""

import json
import shlex
import socket
import sys
import time
from urllib.parse import quote

import httpx


def free_port(preferred: int) -> int:
    try:
        listener = socket.create_server(("127.0.0.1", preferred))
    except OSError:
        listener = socket.create_server(("127.0.0.1", 0))
    with listener:
        return int(listener.getsockname()[1])


def guide(port: int) -> str:
    url = f"http://127.0.0.1:{port}"
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as http:
        for _ in range(300):
            try:
                user = http.get("/users", params={"limit": 1}).json()["users"][0]["user_id"]
                break
            except httpx.ConnectError:
                time.sleep(0.1)
        else:
            sys.exit("The server did not start.")
        path = f"/users/{quote(user, safe='')}/recommendations"
        item = (http.get(path).json()["items"] or http.get("/trending").json()["items"])[0]
    dislike = json.dumps({"user_id": user, "item_id": item["item_id"], "event": "dislike"})
    return f"""
Open the console at {url}/console

Fetch a list, dislike its first item, and fetch it again:

  curl {shlex.quote(f"{url}{path}?k=5&titles=true")}
  curl {url}/events -H 'Content-Type: application/json' -d {shlex.quote(dislike)}

Ctrl-C stops the demo and deletes its store."""


if __name__ == "__main__":
    print({"port": free_port, "guide": guide}[sys.argv[1]](int(sys.argv[2])), flush=True)
