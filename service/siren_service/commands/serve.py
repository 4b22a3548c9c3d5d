import argparse
import gc
import tempfile
from contextlib import ExitStack

from siren_model.errors import InputError
from siren_service.commands import Commands

DRAIN_SECONDS = 25


def add_parsers(commands: Commands) -> None:
    parser = commands.add_parser("serve", help="run the API and the console")
    parser.add_argument("--host", help="127.0.0.1 by default; any other needs an API key")
    parser.add_argument("--port", type=int, help="8000 by default")
    parser.add_argument("--workers", type=int, help="processes; 1 by default")
    parser.set_defaults(run=serve)


def serve(args: argparse.Namespace) -> None:
    from siren_service.retrain.child import use_one_thread

    gc.disable()  # until the imports are done
    use_one_thread()
    with ExitStack() as cleanup:
        _run(args, cleanup)


def _run(args: argparse.Namespace, cleanup: ExitStack) -> None:
    import multiprocessing
    import signal
    import sys
    from concurrent.futures import ProcessPoolExecutor

    import uvicorn

    from siren_service.api.connections import Connection, allow_many_connections
    from siren_service.keys import KeyRing, is_loopback
    from siren_service.logs import log, start_logging
    from siren_service.metrics import FOLDER_VARIABLE
    from siren_service.retrain.child import set_for_workers
    from siren_service.serving import cache
    from siren_service.settings import load_settings
    from siren_service.store.database import prepare_database

    settings = load_settings(host=args.host, port=args.port, workers=args.workers)
    settings.training()  # a typo in SIREN_OPTIONS would otherwise wait for the first retrain
    if redis_url := settings.secret("redis_url"):
        cache.connect(redis_url)
    if not KeyRing(settings).digests["api"] and not is_loopback(settings.host):
        raise InputError(
            f"with no API key, only this machine may be served, and {settings.host!r} is open to "
            "others: set SIREN_API_KEY, or run `siren keys init`"
        )
    # In a child, which takes the memory of Alembic and of the blocking driver with it.
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        child.submit(prepare_database, settings).result()
    start_logging()
    log.info("starting on http://%s:%d", settings.host, settings.port)
    # Uvicorn raises the signal again once requests have finished; this lets clean-up run.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    if settings.workers > 1:
        gc.enable()
        folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="siren-metrics-"))
        set_for_workers(**{FOLDER_VARIABLE: folder})
    allow_many_connections()
    uvicorn.run(
        "siren_service.api.app:worker_app",
        factory=True,
        host=settings.host,
        port=settings.port,
        workers=settings.workers,
        http=Connection,
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,  # outlasts the idle connections of common proxies
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )
