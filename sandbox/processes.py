"""Start servers on loopback, wait for them, and stop exactly those that were started."""

import errno
import secrets
import socket
import subprocess
import time
from collections import deque
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Self

PORTS = range(20_000, 32_000)  # below those that Linux gives to outgoing connections
_reserved: deque[socket.socket] = deque()


def free_port() -> int:
    """One that stays free while its server starts: each process marks its last 100, for the others to see."""
    while True:
        port, mark = secrets.choice(PORTS), socket.socket(socket.AF_UNIX)
        try:
            mark.bind(f"\0tenantry-port-{port}")
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError as error:
            mark.close()
            if error.errno != errno.EADDRINUSE:
                raise
        else:
            _reserved.append(mark)
            if len(_reserved) > 100:
                _reserved.popleft().close()
            return port


class Processes:
    """Child processes that log to one state folder. Leaving the `with` block stops them, newest first."""

    def __init__(self, state: Path) -> None:
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.state = state
        self.running: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for name in reversed(list(self.running)):
            self.stop(name)

    def start(
        self, name: str, *command: str | Path, env: Mapping[str, str] | None = None, user: str | None = None
    ) -> None:
        with open(self.state / f"{name}.log", "ab") as log:
            self.running[name] = subprocess.Popen(
                command, env=env, user=user, cwd=self.state, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def stop(self, name: str) -> None:
        process = self.running.pop(name)
        process.terminate()
        try:
            process.wait(5)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()

    def wait(self, name: str, ready: Callable[[], object], seconds: float = 240) -> None:
        """Poll `ready` until it is true. An OSError from it means "not yet"."""
        deadline = time.monotonic() + seconds
        while self.running[name].poll() is None and time.monotonic() < deadline:
            try:
                if ready():
                    return
            except OSError:
                pass
            time.sleep(0.1)
        log = (self.state / f"{name}.log").read_text(errors="replace")
        raise RuntimeError(f"{name} did not become ready. Its log ends:\n{log[-2000:]}")
