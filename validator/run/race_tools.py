"""Finds the CUDA toolkit's program that the race check needs."""

import shutil

NOT_INSTALLED = "compute-sanitizer, of the CUDA toolkit, is not installed"


def find_sanitizer(path: str | None = None) -> str | None:
    return shutil.which("compute-sanitizer", path=path)
