"""`kvet mcp`: serves an agent over stdio, under the policy and limits given here."""

import argparse
from importlib.util import find_spec
from pathlib import Path

from validator.cli import arguments
from validator.errors import UsageError
from validator.options import with_device


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--problem", type=Path, metavar="PATH", help="the one problem that all checks are against")
    parser.add_argument(
        "--root", type=Path, default=Path(), metavar="DIR", help="where callers' files are (default: .)"
    )
    arguments.add_server(parser)
    arguments.add_checking(parser)


def run(args: argparse.Namespace) -> int:
    if not (find_spec("mcp") and find_spec("mcp.server.mcpserver")):
        raise UsageError("The server needs version 2 of the MCP SDK: run pip install 'kernel-validator[mcp]'.")
    from validator.pipeline import Validator
    from validator.service.mcp import make_server

    keywords = arguments.keywords(args)
    with Validator(**keywords) as validator:
        server = make_server(validator, keywords, args.root, args.problem)
        if args.depth != "static" and not args.server:
            # torch is imported while the agent is still writing.
            validator.nursery(with_device(keywords).get("device", "cuda"))
        server.run()
    return 0
