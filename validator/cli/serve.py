"""`kvet serve`: checks submissions over HTTP, under the policy and limits given here."""

import argparse
import os
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, closing
from importlib.util import find_spec
from pathlib import Path

from validator.cli import INTERRUPTED, arguments
from validator.errors import UsageError
from validator.machine import usable_cores
from validator.quantities import parse_size


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("who may call it")
    group.add_argument("--host", default="127.0.0.1", metavar="ADDRESS", help="to listen on (default: 127.0.0.1)")
    group.add_argument("--port", type=int, default=10907, metavar="N", help="0 takes a free one (default: 10907)")
    group.add_argument("--allow-host", action="append", default=[], metavar="NAME", help="a name that it is called by")
    add = group.add_mutually_exclusive_group().add_argument
    add("--token-file", type=Path, metavar="FILE", help="holds the token that callers must send")
    add("--no-auth", action="store_true", help="let anyone who reaches the address run code here")
    add = parser.add_argument_group("the work").add_argument
    add("--problem", type=Path, metavar="PATH", help="the one problem that all checks are against")
    add("--store", metavar="FILE", help="keep accepted checks and results here, across restarts")
    add("--ray", metavar="ADDRESS", help="run the jobs on this Ray cluster")
    add("--jobs", type=int, metavar="N", help="how many to read or build at once (default: one for each core)")
    add("--max-queue", type=int, default=1000, metavar="N", help="unfinished checks, before 429 (default: 1000)")
    add("--max-body", default="16M", metavar="16M", help="the largest request (default: 16M)")
    add("--keep", type=float, default=86400, metavar="SECONDS", help="how long results stay (default: a day)")
    add("--max-results", default="2G", metavar="2G", help="the oldest results expire above this (default: 2G)")
    arguments.add_checking(parser)


def run(args: argparse.Namespace) -> int:
    if not all(map(find_spec, ("starlette", "uvicorn", "prometheus_client"))):
        raise UsageError("The server needs the `serve` extra: run pip install 'kernel-validator[serve]'.")
    from validator.auditing.local import LocalRunner
    from validator.auditing.scheduler import open_runner
    from validator.auditing.store import StoringJudge
    from validator.service.app import make_app
    from validator.service.check_store import CheckStore
    from validator.service.checks import Bounds, Checks
    from validator.service.requests import RequestReader
    from validator.service.serving import Server, is_loopback, listen

    jobs = usable_cores() if args.jobs is None else args.jobs
    for flag, value, least, most in (
        ("--port", args.port, 0, 65535),
        ("--jobs", jobs, 1, 1024),
        ("--max-queue", args.max_queue, 1, 1_000_000),
        ("--keep", args.keep, 1, 10**10),
    ):
        if not least <= value <= most:
            raise UsageError(f"{flag} is from {least} to {most:,}, not {value}.")
    bounds, body_bytes = Bounds(args.max_queue, args.keep, parse_size(args.max_results)), parse_size(args.max_body)
    token = _read_token(args.token_file) if args.token_file else None
    reader = RequestReader(arguments.keywords(args), args.problem, runs_here=not args.ray)
    options = reader.options
    _refuse_if_jobs_can_read([path for path in (args.token_file, args.store) if path], options.include_dirs)
    judge = StoringJudge(options.policy, options.rules)
    with ExitStack() as stack:
        listener = stack.enter_context(listen(args.host, args.port, loopback_only=not (token or args.no_auth)))
        address, port = listener.getsockname()[:2]
        store = stack.enter_context(closing(CheckStore(args.store)))
        runner = stack.enter_context(closing(open_runner(args.ray, jobs, options.device)))
        if isinstance(runner, LocalRunner):
            runner.warm_up(None if options.depth == "static" else options.device)
        checks = stack.enter_context(closing(Checks(reader, judge, runner, store, bounds)))
        # On a network it goes by names that it cannot know, and a web page does not have the token.
        hosts = None if token and not is_loopback(address) else [args.host, *args.allow_host]
        server = Server(make_app(checks, token, hosts, body_bytes), checks)
        with server.capture_signals():
            shown = f"[{address}]" if ":" in address else address
            print(f"Serving on http://{shown}:{port}", file=sys.stderr, flush=True)
            server.run([listener])
    return INTERRUPTED if server.interrupted else 0


def _refuse_if_jobs_can_read(secrets: Sequence[str | Path], include_dirs: Sequence[Path]) -> None:
    """A submission could copy the token, or other people's sources, into its report."""
    from validator.sandbox.view import standard_view

    # The first entry of the search path is the script's folder or the working directory, which no job is given.
    view = standard_view([Path.home().as_posix(), tempfile.gettempdir(), sys.path[0]]).plus(include_dirs)
    for path in secrets:
        if view.shows(os.path.realpath(path)):
            raise UsageError(f"Submissions could read {path}: move it to your home folder, or to /var/lib.")


def _read_token(path: Path) -> str:
    from validator.intake.document import read_part

    token = read_part(path).strip()
    if not (token and token.isascii() and token.isprintable()):
        raise UsageError(f"{path} must hold a token: one line of ASCII.")
    return token
