"""The messages between the judge, a keeper and a starting job. None is sent once a submission runs."""

from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from validator.evidence.failure import Protection
from validator.sandbox.confinement import Confinement

Command = Literal["pause", "resume", "kill"]


@dataclass(frozen=True)
class Request:
    """From the judge, in a memfd that only the keeper reads: no later fork of the server can find it in its memory."""

    work: str | tuple[str, ...]
    """`module:function`, or a command."""
    confinement: Confinement


class Entered(Struct, tag=True):
    """From the job to its keeper, with descriptors of its store and its /proc."""

    own_files: int
    """How many of the store's files the sandbox itself made."""


class Refused(Struct, tag=True):
    """From the job to its keeper: it could not be started."""

    reason: str


class Started(Struct, tag=True):
    """From the keeper to the judge, with a descriptor of the job's directory."""

    directory: bytes
    protections: list[Protection]
