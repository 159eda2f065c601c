"""Run by test_cluster.py inside its namespaces: audits TABLE on two Ray nodes, and kills one while it holds a job."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ADDRESS = "127.0.0.1:6379"
RAY = [sys.executable, "-m", "ray.scripts.scripts"]
KVET = [sys.executable, Path(__file__).parents[2] / "cli.py", "audit", "--format", "jsonl"]
# A node is a tree of processes that dies as a whole.
NODE = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
WITHOUT_OUR_FILES = ["sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', os.getcwd()]


def start(view, *flags, **environment):
    flags = [*flags, "--block", "--num-cpus=1", "--num-gpus=0", f"--object-store-memory={80 << 20}"]
    command = [*NODE, *view, *RAY, "start", "--disable-usage-stats", "--include-log-monitor=false", *flags]
    node = subprocess.Popen(command, cwd="/", stdout=subprocess.PIPE, env={**os.environ, **environment})
    assert any(b"Ray runtime started" in line for line in node.stdout)
    return node


assert [name for _, name in socket.if_nameindex()] == ["lo"]
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
os.environ.update(RAY_USAGE_STATS_ENABLED="0", PYTHONUNBUFFERED="1")
os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
refused = subprocess.run([*KVET, sys.argv[1], "--ray", ADDRESS], capture_output=True, text=True)
assert refused.returncode == 2 and "Cannot join the Ray cluster" in refused.stderr, refused

with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
    held = Path(scratch, "held")
    head = start(WITHOUT_OUR_FILES, "--head", "--no-monitor", "--include-dashboard=false", f"--temp-dir={scratch}")
    second = start([], f"--address={ADDRESS}", HOLD_ALL="1", LOG_OF_READS=str(held))
    audit = subprocess.Popen([*KVET, sys.argv[1], "--ray", ADDRESS])
    while not held.exists():
        assert audit.poll() is None, "the second node was given no job"
        time.sleep(0.05)
    second.kill()
    audit.wait()
    head.kill()
    head.wait()
