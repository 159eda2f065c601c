"""A bounded store of folders, shared between processes.

Every lock is an `flock` on the folder that it guards, so the kernel drops it with its holder and none goes stale.
"""

import atexit
import contextlib
import fcntl
import functools
import os
import shutil
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from validator.quantities import parse_size

FORMAT = 1
DEFAULT_SIZE = "4G"
_CHECKSUMS = "checksums"


def lasting_folder(name: str) -> Path | None:
    """A folder in the user's cache, if that can be written."""
    base = os.environ.get("KVET_CACHE") or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "kvet")
    folder = Path(base, name).absolute()
    with contextlib.suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else None


class Cache:
    def __init__(self, root: Path, size: int) -> None:
        self.root, self.size = root, size

    @classmethod
    def default(cls) -> "Cache":
        size = parse_size(os.environ.get("KVET_CACHE_SIZE") or DEFAULT_SIZE)
        return cls(lasting_folder(f"build-{FORMAT}") or _for_this_process(), size)

    @contextlib.contextmanager
    def entry(self, key: str, make: Callable[[Path], None], checkpoint: Callable[[], None]) -> Iterator[Path]:
        """The folder for `key`, safe from eviction while it is held.

        Of all who want a missing one, one runs `make` on an empty folder, and the rest wait and call `checkpoint`,
        which may raise. If `make` raises, nothing is kept. A folder whose files have changed is made again.
        """
        folder = self.root / key
        made = False
        while True:
            with _locked(folder, fcntl.LOCK_SH) as held:
                if held and (made or _is_sound(folder)):
                    os.utime(folder)
                    if made:
                        self.prune()
                    yield folder
                    return
            if held:
                self.discard(key)
            made = self._make(folder, make)
            if not made:
                checkpoint()
                time.sleep(0.01)

    def discard(self, key: str) -> None:
        with _locked(self.root / key, fcntl.LOCK_EX) as held:
            if held:
                self._remove(self.root / key)

    def prune(self) -> None:
        """Drops what killed builds left, then the entries unused for longest, until the rest fit."""
        entries = []
        for folder in self.root.iterdir():
            if folder.suffix:
                self.discard(folder.name)
            else:
                with contextlib.suppress(OSError):
                    entries.append(
                        (folder.stat().st_mtime, sum(file.stat().st_size for file in folder.iterdir()), folder)
                    )
        excess = sum(size for _, size, _ in entries) - self.size
        for _, size, folder in sorted(entries):
            if excess <= 0:
                break
            self.discard(folder.name)
            excess -= 0 if folder.exists() else size

    def _make(self, folder: Path, make: Callable[[Path], None]) -> bool:
        draft = folder.with_suffix(".draft")
        with contextlib.suppress(FileExistsError):  # `exist_ok` raises too, if its maker renames it just then
            draft.mkdir(parents=True)
        with _locked(draft, fcntl.LOCK_EX) as held:
            if not held:
                return False
            try:
                if folder.exists():
                    shutil.rmtree(draft)
                    return False
                for left in draft.iterdir():
                    left.unlink()
                make(draft)
                (draft / _CHECKSUMS).write_bytes(_checksums(draft))
                draft.rename(folder)
            except BaseException:
                shutil.rmtree(draft, ignore_errors=True)
                raise
        return True

    def _remove(self, folder: Path) -> None:
        # Renamed first, so that a removal that is cut short leaves no half entry.
        gone = self.root / f"{os.urandom(8).hex()}.gone"
        folder.rename(gone)
        shutil.rmtree(gone, ignore_errors=True)


def _is_sound(folder: Path) -> bool:
    """A crash can cut a file short, and a cleaner can take one away. g++ does not check a precompiled header."""
    try:
        return (folder / _CHECKSUMS).read_bytes() == _checksums(folder)
    except OSError:
        return False


def _checksums(folder: Path) -> bytes:
    files = [(file, file.stat()) for file in sorted(folder.iterdir()) if file.name != _CHECKSUMS]
    rows = (f"{_crc(file, stat.st_ino, stat.st_ctime_ns):08x} {stat.st_size} {file.name}\n" for file, stat in files)
    return "".join(rows).encode()


@functools.lru_cache(maxsize=64)
def _crc(file: Path, *version: int) -> int:
    """A process reads each version of a precompiled header once."""
    crc = 0
    with file.open("rb") as opened:
        while piece := opened.read(1 << 22):
            crc = zlib.crc32(piece, crc)
    return crc


@contextlib.contextmanager
def _locked(folder: Path, mode: int) -> Iterator[bool]:
    """Whether the lock was had at once, on the folder that still has this name."""
    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except (FileNotFoundError, NotADirectoryError):
        yield False
        return
    try:
        try:
            fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
            held = os.path.samestat(os.fstat(descriptor), folder.stat())
        except (BlockingIOError, FileNotFoundError):
            held = False
        yield held
    finally:
        os.close(descriptor)


@functools.cache
def _for_this_process() -> Path:
    root = tempfile.mkdtemp(prefix="kvet-cache-")
    atexit.register(shutil.rmtree, root, ignore_errors=True)
    return Path(root)
