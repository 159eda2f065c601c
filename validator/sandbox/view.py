"""Which of the machine's files a job can read."""

import glob
import os
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
GPU_CONTROL = "/dev/nvidiactl"
DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")

# Only parts of /etc, since it also holds keys that a job started by root would own.
_SYSTEM = """
/usr /bin /sbin /lib /lib32 /lib64 /libx32 /nix/store /gnu/store /run/opengl-driver
/etc/alternatives /etc/ld.so.* /etc/passwd /etc/group /etc/nsswitch.conf /etc/hosts /etc/localtime /etc/os-release
/etc/python3* /etc/mime.types /etc/nvidia /etc/ssl/openssl.cnf
"""
_PREFIX_PARTS = ("bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg")
_SEARCH_PATHS = ("LD_LIBRARY_PATH", "CUDA_HOME", "CUDA_PATH")
_MAX_LINKS = 40


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


@dataclass(frozen=True)
class View:
    roots: tuple[str, ...] = ()
    """Files and folders, by their real paths, none inside another."""
    links: dict[str, str] = field(default_factory=dict)
    """The symbolic links on the way to them, and what each holds."""

    def plus(self, paths: Iterable[str | Path]) -> "View":
        links = dict(self.links)
        real = {_follow(os.path.join(os.getcwd(), path), links) for path in paths if os.path.exists(path)}
        roots: list[str] = []
        for path in sorted(real.union(self.roots), key=lambda path: path.split("/")):
            if not (roots and within(path, roots[-1])):
                roots.append(path)
        return View(tuple(roots), links)

    def shows(self, real_path: str) -> bool:
        return any(within(real_path, root) for root in self.roots)


def _follow(path: str, links: dict[str, str]) -> str:
    """The real path, noting each link that leads there."""
    real, rest, followed = "/", path.split("/"), 0
    while rest:
        step = os.path.normpath(os.path.join(real, rest.pop(0)))
        if followed < _MAX_LINKS and os.path.islink(step):
            followed += 1
            target = links[step] = os.readlink(step)
            real, rest = "/" if target.startswith("/") else real, target.split("/") + rest
        else:
            real = step
    return real


def standard_view(private: Iterable[str]) -> View:
    """The system, this interpreter and its packages. A folder that holds one of `private` is never taken whole."""
    kept_out = [os.path.realpath(path) for path in private]
    checkout = os.path.dirname(os.path.realpath(PACKAGE))
    if os.path.exists(os.path.join(checkout, "pyproject.toml")) and not checkout.endswith("-packages"):
        kept_out.append(checkout)

    def too_wide(folder: str) -> bool:
        real = os.path.realpath(folder)
        return any(within(path, real) for path in kept_out)

    folders = {*sys.path, sys.pycache_prefix or "", *_library_folders(), *_imported_packages()}
    folders.update(part for name in _SEARCH_PATHS for part in os.environ.get(name, "").split(":"))
    for prefix in {sys.prefix, sys.base_prefix, sys.exec_prefix, sys.base_exec_prefix}:
        folders.update([prefix, *(os.path.join(prefix, part) for part in _PREFIX_PARTS)])
    system = [path for pattern in _SYSTEM.split() for path in glob.glob(pattern)]
    chosen = [folder for folder in folders if os.path.isabs(folder) and not too_wide(folder)]
    return View().plus([*system, *chosen, sys.executable, PACKAGE])


def gpu_devices() -> list[str]:
    return [*glob.glob("/dev/nvidia*"), *glob.glob("/dev/dxg")]  # dxg is the GPU under WSL


def _library_folders() -> set[str]:
    """Where the dynamic linker finds libraries, the driver's among them."""
    try:
        cache = Path("/etc/ld.so.cache").read_bytes()
    except OSError:
        return set()
    return set(map(os.fsdecode, set(re.findall(rb"\0(/[^\0]+)/lib[^/\0]+(?=\0)", cache))))


def _imported_packages() -> list[str]:
    """An editable install is on no search path, yet its submodules must load later."""
    tops = [getattr(module, "__dict__", {}) for name, module in list(sys.modules.items()) if "." not in name]
    return [folder for top in tops if isinstance(top.get("__path__"), list) for folder in top["__path__"]]
