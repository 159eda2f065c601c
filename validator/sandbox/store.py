"""The folder that holds all that a job writes: measuring it, reading from it and removing it."""

import errno
import itertools
import os
import stat
from pathlib import PurePosixPath

from validator.sandbox.confinement import Limits

PREFIX = "kvet-job-"
JOB = "job"
"""The job's directory within the store."""
FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def capacity(limits: Limits) -> tuple[int, int]:
    """Bytes and files for a tmpfs. The room past the limits lets the keeper see a job that would swallow ENOSPC."""
    return limits.disk + max(limits.disk // 4, 64 << 20), limits.files + 16384


def tmpfs_usage(store_fd: int) -> tuple[int, int]:
    usage = os.fstatvfs(store_fd)
    return (usage.f_blocks - usage.f_bfree) * usage.f_frsize, usage.f_files - usage.f_ffree


def walked_usage(store_fd: int, enough_files: int) -> tuple[int, int]:
    """Bytes and files. A folder that cannot be listed, being closed or too deep, might hold any number."""
    size = files = 0
    folders = ["."]
    while folders and files < enough_files:
        folder = folders.pop()
        try:
            fd = os.open(folder, FOLDER, dir_fd=store_fd)
            try:
                for entry in list(itertools.islice(os.scandir(fd), enough_files)):
                    try:
                        status = entry.stat(follow_symlinks=False)
                    except FileNotFoundError:
                        continue
                    files += 1
                    if stat.S_ISDIR(status.st_mode):
                        folders.append(f"{folder}/{entry.name}")
                    else:
                        size += status.st_blocks * 512 // max(status.st_nlink, 1)
            finally:
                os.close(fd)
        except OSError as error:
            if error.errno in (errno.EACCES, errno.ENAMETOOLONG):
                return size, enough_files
    return size, files


def parts_of(relative: str | PurePosixPath) -> tuple[str, ...]:
    path = PurePosixPath(relative)
    if path.is_absolute() or not path.parts or ".." in path.parts or "\0" in str(path):
        raise OSError(errno.EINVAL, "not a path inside the job's directory", str(relative))
    return path.parts


def open_plain_file(directory_fd: int, relative: str | PurePosixPath) -> int:
    """Follows no link, and never blocks on a FIFO."""
    *folders, name = parts_of(relative)
    opened = [os.dup(directory_fd)]
    try:
        for folder in folders:
            opened.append(os.open(folder, FOLDER, dir_fd=opened[-1]))
        opened.append(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY, dir_fd=opened[-1]))
        if not stat.S_ISREG(os.fstat(opened[-1]).st_mode):
            raise OSError(errno.EINVAL, "not a plain file", str(relative))
        return opened.pop()
    finally:
        for fd in opened:
            os.close(fd)


def remove(path: str) -> None:
    """Removes a tree of any depth and modes, which `shutil.rmtree` cannot, by lifting its folders to the top."""
    folders = [path]
    os.chmod(path, 0o700)
    while folders:
        folder = folders.pop()
        for entry in list(os.scandir(folder)):
            if entry.is_dir(follow_symlinks=False):
                os.chmod(entry.path, 0o700)
                folders.append(os.path.join(path, os.urandom(8).hex()))
                os.rename(entry.path, folders[-1])
            else:
                os.unlink(entry.path)
        if folder != path:
            os.rmdir(folder)
    os.rmdir(path)
