"""A real Ray cluster of two nodes that never leaves loopback."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from rfibench.dsp.jit import cache_root

LOOPBACK = "127.0.0.1"
# `ray start`, held to 127.0.0.1. A node that may join others replaces that with the machine's outside address, and
# with any address but that one, it listens on all interfaces.
RAY_START = f"""
from ray._private import ray_constants, services
from ray.scripts.scripts import start
ray_constants.ENABLE_RAY_CLUSTER = True
services.get_node_ip_address = lambda address=None: "{LOOPBACK}"
start()
"""
ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # holds workers and commands to 127.0.0.1, on Linux too
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
    "RAY_USAGE_STATS_ENABLED": "0",
    # Even so, it reports that reports are off. This is no URL, so nothing is sent.
    "RAY_USAGE_STATS_REPORT_URL": "nowhere",
    # So that a dead node is noticed within seconds.
    "RAY_health_check_initial_delay_ms": "0",
    "RAY_health_check_period_ms": "500",
    "RAY_health_check_failure_threshold": "4",
}


class TwoNodes:
    """One core each. The folder needs a short path, since Ray keeps its sockets there."""

    def __init__(self, folder):
        with socket.socket() as probe:
            probe.bind((LOOPBACK, 0))
            self.port = probe.getsockname()[1]
        self.folder, self.address, self.nodes = Path(folder), f"{LOOPBACK}:{self.port}", []
        # Without this file, the head asks cloud metadata addresses where it runs, whatever the settings above.
        (self.folder / "ray_bootstrap_config.yaml").write_text("{}")

    def __enter__(self):
        head = "--head", f"--port={self.port}", f"--temp-dir={self.folder}", "--include-dashboard=false", "--no-monitor"
        try:
            self.add_node(*head, env={"HOME": str(self.folder)})
            self.add_node(f"--address={self.address}")
        except BaseException:
            self.__exit__()
            raise
        return self

    def add_node(self, *options, env=None):
        shared = f"--node-ip-address={LOOPBACK}", "--num-cpus=1", "--num-gpus=0", "--object-store-memory=100000000"
        ports = "--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"
        log = self.folder / f"node-{len(self.nodes)}.log"
        env = os.environ | ENVIRONMENT | {"NUMBA_CACHE_DIR": str(cache_root()), "PYTHONUNBUFFERED": "1"} | (env or {})
        with log.open("w") as file:
            command = [sys.executable, "-c", RAY_START, "--block", *shared, *ports, *options]
            self.nodes.append(subprocess.Popen(command, env=env, stdout=file, stderr=file, start_new_session=True))
        deadline = time.monotonic() + 120
        while "Ray runtime started" not in log.read_text():
            assert self.nodes[-1].poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)

    def processes(self, node):
        """The id and command line of each process of a node."""
        found = {}
        for pid in (int(path.name) for path in Path("/proc").glob("[0-9]*")):
            with suppress(OSError):
                if os.getsid(pid) == self.nodes[node].pid:
                    found[pid] = Path(f"/proc/{pid}/cmdline").read_text()
        return found

    def kill(self, node, starting_with="", sent=signal.SIGKILL):
        """A whole node, or those of its processes whose command starts so. Returns how many there were."""
        doomed = [pid for pid, command in self.processes(node).items() if command.startswith(starting_with)]
        for pid in doomed:
            with suppress(ProcessLookupError):
                os.kill(pid, sent)
        return len(doomed)

    def __exit__(self, *_):
        for number, node in enumerate(self.nodes):
            self.kill(number)
            node.wait()
