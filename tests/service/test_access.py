"""Keys, origins and limits."""

import json
import select
import socket
import stat
from contextlib import ExitStack

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siren_service import limits
from siren_service.api.bodies import check_shape
from siren_service.api.problems import Refusal
from support.servers import wait_until
from support.service import Api, siren

RATING = {"user_id": "new-u", "item_id": "a1", "rating": 5}


@pytest.fixture
def site(sqlite_site):
    """One store is enough: these requests are judged before they reach it."""
    yield sqlite_site
    sqlite_site.http.delete(f"/users/{RATING['user_id']}")


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    home = tmp_path_factory.mktemp("keyed")
    siren("keys", "init", home=home)
    with Api(home=home) as api:
        api.home = home
        api.key, api.admin = (
            (home / "secrets" / f"{r}_key").read_text().strip() for r in ("api", "admin")
        )
        yield api


def test_every_route_with_data_needs_a_key_and_admin_routes_need_their_own(keyed):
    for path, methods in keyed.http.get("/openapi.json").json()["paths"].items():
        for method in methods:
            url = path.replace("{", "").replace("}", "")
            statuses = [
                keyed.http.request(method, url, headers=headers).status_code
                for headers in ({}, bearer("wrong"), bearer(keyed.key))
            ]
            steers = path.startswith(("/placements", "/experiments")) and method != "get"
            is_admin = steers or path.startswith("/models") or path == "/users/{user_id}"
            assert statuses[:2] == ([200, 200] if path.startswith("/health/") else [401, 401]), path
            assert (statuses[2] == 403) == is_admin, path
    assert keyed.http.get("/models", headers=bearer(keyed.admin)).is_success
    assert keyed.http.get("/console/%2E%2E/users").status_code == 404


def test_logs_have_request_ids_and_no_key(keyed):
    for key in (keyed.key, keyed.admin, "mistyped-secret"):
        keyed.http.get(f"/trending?_={key}", headers=bearer(key) | {"X-Request-ID": "trace-1"})
    wait_until(lambda: keyed.log().count("trace-1") == 3)
    lines = [json.loads(line) for line in keyed.log().splitlines()]
    assert [line["status"] for line in lines if line.get("request_id") == "trace-1"] == [
        200,
        200,
        401,
    ]
    assert not any(key in keyed.log() for key in (keyed.key, keyed.admin, "mistyped-secret"))


def test_a_key_is_rotated_with_no_restart_and_a_lost_file_opens_nothing(keyed):
    def works(key):
        return keyed.http.get("/trending", headers=bearer(key)).is_success

    file, old = keyed.home / "secrets" / "api_key", keyed.key
    keyed.key = siren("keys", "rotate", home=keyed.home).stdout.strip()
    assert wait_until(lambda: works(keyed.key))
    assert works(old)
    siren("keys", "retire", home=keyed.home)
    assert wait_until(lambda: not works(old))
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    file.unlink()
    with pytest.raises(TimeoutError):
        wait_until(lambda: works(old), seconds=1.2)


@pytest.mark.parametrize("settings", [{}, {"admin_key": "only-this"}])
def test_without_an_api_key_only_loopback_is_served(settings):
    done = siren("serve", "--host", "0.0.0.0", check=False, **settings)
    assert done.returncode == 1
    assert "SIREN_API_KEY" in done.stderr


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://shop.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Host": "rebound.example"},
        {"Host": "localhost.example:8000"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_without_a_key_a_page_on_another_origin_can_neither_read_nor_write(site, headers):
    assert site.http.get("/trending", headers=headers).status_code == 403
    assert site.http.post("/ratings", json=RATING, headers=headers).status_code == 403
    assert site.one.ratings("new-u")["ratings"] == []


@pytest.mark.parametrize(
    ("content", "status", "cause"),
    [
        (b" " * (limits.BODY_BYTES + 1), 413, "MiB"),
        (b"[" * 100_000, 422, "nesting"),
        (b"[" + b"{}," * 500_000 + b"{}]", 422, "10000"),
        (json.dumps([RATING] * (limits.BATCH + 1)), 422, "10000"),
        (("[" * 5000).encode("utf-16"), 422, "UTF-8"),
        (b'{"user_id": ', 422, "JSON"),
        (b"", 422, "required"),
    ],
    ids=range(7),
)
def test_a_body_past_a_limit_is_refused_with_its_cause(site, content, status, cause):
    response = site.http.post("/ratings", content=content)
    assert response.status_code == status
    assert cause in response.json()["detail"][0]["message"]


def test_a_body_of_undeclared_length_is_cut_off_at_the_limit(site):
    chunks = (b" " * 2**20 for _ in range(5))
    assert site.http.post("/ratings", content=chunks).status_code == 413


def test_a_form_is_told_to_be_json(site):
    response = httpx.post(f"{site.workers[0].url}/ratings", data=RATING)
    assert (response.status_code, response.json()["detail"][0]["field"]) == (415, "Content-Type")


def test_a_long_url_is_told_to_use_a_body(site):
    response = site.http.get("/trending", params={"exclude": ["x" * 200] * 300})
    assert (response.status_code, response.json()["detail"][0]["field"]) == (414, "url")


def test_headers_without_end_are_cut_off(site):
    with socket.create_connection(("127.0.0.1", site.workers[0].port), timeout=5) as connection:
        connection.sendall(b"GET /trending HTTP/1.1\r\nX: " + b"x" * 140_000)
        assert connection.recv(100).startswith(b"HTTP/1.1 400")


def depth(value):
    inner = value.values() if isinstance(value, dict) else value
    return 1 + max(map(depth, inner), default=0) if isinstance(value, dict | list) else 0


TRICKY = st.text('"\\[]{}a', max_size=6)


@given(
    st.recursive(
        TRICKY, lambda inner: st.lists(inner) | st.dictionaries(TRICKY, inner), max_leaves=12
    ),
    st.integers(0, 9),
)
def test_nesting_is_counted_as_a_parser_would(value, wrappers):
    for _ in range(wrappers):
        value = [value]
    try:
        check_shape(bytearray(json.dumps(value).encode()))
        refused = False
    except Refusal:
        refused = True
    assert refused == (depth(value) > limits.NESTING)


@pytest.mark.parametrize("header", ["X-Forwarded-For", "Forwarded", "Via", "X-Real-IP"])
def test_a_forwarded_request_needs_a_key(keyed, site, header):
    forwarded = {header: "203.0.113.7"}
    refused = site.http.get("/users", headers=forwarded)
    assert (refused.status_code, "SIREN_API_KEY" in refused.text) == (403, True)
    assert site.http.get("/health/ready", headers=forwarded).is_success
    assert keyed.http.get("/users", headers=forwarded | bearer(keyed.admin)).is_success


def test_every_route_refuses_an_unknown_option_but_a_cache_buster(site):
    for path, methods in site.http.get("/openapi.json").json()["paths"].items():
        for method in () if path.startswith("/health/") else methods:
            url = path.replace("{", "new-").replace("}", "")
            response = site.http.request(method, url, params={"_": 1, "country": "DE"}, json={})
            assert response.status_code == 422, (method, path)
            assert response.json()["detail"][0]["field"] == "country", (method, path)
    assert site.http.get("/trending?_=17").is_success


@pytest.mark.parametrize(
    ("request_line", "cause"),
    [
        ("GET /trending?limit=3", "use k"),
        ("GET /trending?exclude[]=a1", "use exclude"),
        ("GET /users/a-1/recommendations?user_id=b-1", "no such option"),
        ("GET /users/a-1/similar?category=Drama", "the options are k"),
        ("GET /trending?k=3&k=4", "once"),
        ("GET /users?limit=3&limit=4", "once"),
        ("POST /trending?k=3", "in the body"),
    ],
)
def test_an_option_that_would_be_dropped_is_refused_with_advice(site, request_line, cause):
    response = site.http.request(*request_line.split(), json={})
    assert response.status_code == 422
    assert cause in response.json()["detail"][0]["message"]


def test_many_small_chunked_posts_at_once_are_all_taken(site):
    body = json.dumps(RATING).encode()
    head = b"POST /ratings HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    with ExitStack() as stack:
        address = ("127.0.0.1", site.workers[0].port)
        senders = [stack.enter_context(socket.create_connection(address, 30)) for _ in range(64)]
        for sender in senders:
            sender.sendall(head + b"Transfer-Encoding: chunked\r\n\r\n1\r\n \r\n")
        assert site.http.post("/ratings", json=RATING).is_success
        for sender in senders:
            sender.sendall(b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body))
        assert {sender.recv(12) for sender in senders} == {b"HTTP/1.1 200"}


def test_stalled_large_bodies_are_bounded_and_leave_room_for_small_ones(site):
    head = b"POST /ratings HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
    large = json.dumps([RATING] * 2000).ljust(limits.BODY_BYTES)
    with ExitStack() as stack:
        address = ("127.0.0.1", site.workers[0].port)
        senders = [stack.enter_context(socket.create_connection(address, 30)) for _ in range(17)]
        for sender in senders:
            sender.sendall(head % limits.BODY_BYTES + large[:-1].encode())
        refused, _, _ = select.select(senders, [], [], 20)
        assert refused[0].recv(12) == b"HTTP/1.1 503"
        assert site.http.post("/ratings", json=RATING).is_success
    wait_until(lambda: site.http.post("/ratings", content=large).is_success)


def test_an_error_late_in_a_long_list_names_its_place(site):
    ratings = [{"item_id": "a1", "rating": 5}] * 700 + [{"item_id": "a1", "rating": "five"}]
    response = site.http.post("/recommendations", json={"ratings": ratings})
    assert response.json()["detail"][0]["field"] == "ratings.700.rating"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"options": "live.epoch=3"}, "live.epoch"), ({"redis_url": "redis://x?ssl=true"}, "'ssl'")],
)
def test_a_mistyped_setting_stops_the_server_at_its_start(settings, cause):
    done = siren("serve", "--port", 0, check=False, **settings)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert cause in done.stderr
