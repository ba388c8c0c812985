"""The ordered map of `parallel`, on a Ray cluster."""

import socket
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, chdir, contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import rfibench
from rfibench.errors import RfibenchError, first_line

CONNECT_WITHIN_S = 5
MOST_CORES_A_MODEL = 16


@dataclass(frozen=True)
class Cluster:
    """A Ray cluster whose nodes all see the `shared` paths. A task must be able to resume, since Ray may repeat it."""

    shared: tuple[Path, ...]
    resources: dict[str, int] = field(default_factory=lambda: {"num_cpus": 1})  # what one task takes

    def cores(self) -> int:
        import ray

        return max(int(ray.cluster_resources().get("CPU", 1)), 1)

    def for_models(self, device: str) -> Self:
        """Size the tasks for training: a GPU and its share of the cores, or else all cores of the smallest node."""
        import ray

        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        with_gpus = [node for node in nodes if node.get("GPU") and device != "cpu"]
        if device == "cuda" and not with_gpus:
            raise RfibenchError("--device cuda needs a GPU, and the Ray cluster has none; use --device cpu.")
        shares = [node["CPU"] / node["GPU"] for node in with_gpus] or [node["CPU"] for node in nodes]
        cores = min(max(int(min(shares, default=1)), 1), MOST_CORES_A_MODEL)
        return replace(self, resources={"num_cpus": cores, "num_gpus": int(bool(with_gpus))})

    def map[Item, Outcome](
        self, function: Callable[[Item], Outcome], items: Iterable[Item], workers: int | None = None
    ) -> Generator[Outcome, None, None]:
        """Apply a function to each item on the cluster, and yield the outcomes in order.

        At most `workers` tasks are unfinished at a time; the default is twice the cluster's cores at that moment. After
        an error, unfinished tasks end when the connection does. They are not cancelled, because cancelling a task just
        as it ends makes Ray abort the whole program.
        """
        import ray

        task, stored = ray.remote(**self.resources)(_work), ray.put(function)
        pending: deque[Any] = deque()
        unfinished: list[Any] = []
        try:
            for item in items:
                pending.append(task.remote(stored, item, Path.cwd(), self.shared, rfibench.__version__))
                unfinished.append(pending[-1])
                if len(unfinished) >= (workers or 2 * self.cores()):
                    unfinished = ray.wait(unfinished)[1]
                while pending and pending[0] not in unfinished:
                    yield ray.get(pending.popleft())
            while pending:
                yield ray.get(pending.popleft())
        except ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None)
            if isinstance(cause, RfibenchError | OSError):
                raise cause from None
            reason = first_line(cause or error)
            raise RfibenchError(
                f"A task failed on the Ray cluster ({reason}); check that each node runs and has rfibench, "
                "and repeat the command, which resumes."
            ) from error


def _work[Item, Outcome](
    function: Callable[[Item], Outcome], item: Item, cwd: Path, shared: tuple[Path, ...], version: str
) -> Outcome:
    """Run one task on a node, after checking that the node has the same rfibench and sees the shared paths."""
    if version != rfibench.__version__:
        raise RfibenchError(f"A Ray node has rfibench {rfibench.__version__}; install {version} there, as here.")
    if unseen := [path for path in shared if not path.exists()]:
        raise RfibenchError(f"A Ray node cannot see {unseen[0]}; use a folder that all nodes have under that path.")
    with chdir(cwd) if cwd.is_dir() else nullcontext():  # Relative paths mean what they mean to the command.
        return function(item)


def _require_listening(address: str) -> None:
    """Refuse at once an address at which nothing listens, since Ray itself would try it for minutes."""
    host, _, port = address.removeprefix("ray://").rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), CONNECT_WITHIN_S).close()
    except (OSError, ValueError, OverflowError):
        raise RfibenchError(
            f"No Ray cluster answers at {address!r}; give the HOST:PORT that ray start --head printed, or auto."
        ) from None


@contextmanager
def connect(address: str | None, shared: Iterable[Path] = ()) -> Iterator[Cluster | None]:
    """Connect to the cluster at an address, or yield None if there is no address.

    If the program is already connected to Ray, that connection is used and left open.
    """
    if address is None:
        yield None
        return
    try:
        import ray
    except ImportError:
        raise RfibenchError('--ray needs Ray; install rfibench with its extra: pip install ".[ray]".') from None
    with redirect_stdout(sys.stderr), ExitStack() as stack:  # Ray prints its own and its workers' messages.
        if not ray.is_initialized():
            if address != "auto":
                _require_listening(address)
            try:
                stack.enter_context(ray.init(address, logging_level="warning"))
            except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
                reason = first_line(error)
                raise RfibenchError(f"Cannot join the Ray cluster at {address!r}: {reason}") from None
        yield Cluster(tuple(path.absolute() for path in shared))
