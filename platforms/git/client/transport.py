"""dulwich's clients, with deadlines, our credentials and our errors."""

import shlex
import ssl
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from threading import Timer
from typing import Any, Self
from urllib.parse import urlsplit

import urllib3
from dulwich import client
from dulwich.errors import GitProtocolError, HangupException, NotGitRepository

from platforms.git.client.names import Remote
from sync.drivers.errors import Cause, TargetError
from sync.drivers.http import CAUSES, reaching, read_until, retry_after

LONGEST_CALL = 3  # the limit on a whole call, in timeouts, even if data keeps arriving
# ssh and the Git server behind it report a failure only as text.
SSH_FAILURES = {
    "host key verification failed": Cause.CERTIFICATE,
    "load key": Cause.CREDENTIALS,
    "permission denied (": Cause.LOGIN,
    "timed out": Cause.TIMEOUT,
    "could not resolve": Cause.ADDRESS,
    "connect to host": Cause.ADDRESS,
    "does not appear to be a git repository": Cause.ADDRESS,
    "not found": Cause.ADDRESS,
    "denied": Cause.RIGHTS,
    "not allowed": Cause.RIGHTS,
    "not authorized": Cause.RIGHTS,
    "read only": Cause.RIGHTS,
}


@dataclass(frozen=True)
class Access:
    credentials: Path | None = None  # a password or token for HTTPS, a private key for SSH
    username: str = ""
    ca_bundle: Path | None = None
    known_hosts: Path | None = None
    timeout: float = 10


@contextmanager
def exchange(url: str, remote: Remote, access: Access) -> Iterator[client.GitClient]:
    """A client for one fetch or push. Whatever goes wrong inside is a TargetError."""
    with _translated(url), _SSH(LONGEST_CALL * access.timeout) as ssh:
        yield _client(url, remote, access, ssh)


def _client(url: str, remote: Remote, access: Access, ssh: client.SSHVendor) -> client.GitClient:
    if remote.transport == "local":
        return client.LocalGitClient()
    password = _read(access.credentials)
    username = access.username or remote.user
    if remote.transport == "ssh":
        _read(access.known_hosts)
        return client.SSHGitClient(remote.host, remote.port, username, ssh, ssh_command=_ssh_command(access))
    parts = urlsplit(url)
    return client.Urllib3HttpGitClient(
        f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}",
        pool_manager=_Pool(ssl_context=_trust(access.ca_bundle), timeout=access.timeout, retries=False),
        username=(username or "git") if password else None,
        password=password,
    )


@contextmanager
def _translated(url: str) -> Iterator[None]:
    try:
        yield
    except TargetError:
        raise
    except NotGitRepository as error:
        raise TargetError(Cause.ADDRESS, f"There is no Git repository at {url}.") from error
    except PermissionError as error:
        raise TargetError(Cause.RIGHTS, f"The worker's account may not write to {url}.") from error
    except TimeoutError as error:
        raise TargetError(Cause.TIMEOUT, f"{url} did not answer in time.") from error
    except GitProtocolError as error:
        lines = error.stderr_lines if isinstance(error, HangupException) else None
        said = b" ".join(lines).decode(errors="replace") if lines else str(error)
        said = " ".join(said.replace("@@", "").split())
        cause = next((cause for text, cause in SSH_FAILURES.items() if text in said.lower()), Cause.GARBLED)
        raise TargetError(cause, f"{url}: {said[-400:]}") from error
    except Exception as error:  # a damaged pack or a page in place of refs can raise nearly anything
        raise TargetError(Cause.GARBLED, f"{url} did not answer as a Git repository does.") from error


class _Pool(urllib3.PoolManager):
    """Raises TargetError itself, before dulwich can turn the cause into a generic protocol error."""

    def urlopen(self, method: str, url: str, redirect: bool = True, **options: object) -> Any:  # type: ignore[override]
        server = urlsplit(url).netloc
        deadline = time.monotonic() + LONGEST_CALL * self.connection_pool_kw["timeout"]
        with reaching(server), closing(super().urlopen(method, url, redirect=False, **options)) as response:
            kind = response.headers.get("Content-Type", "")
            if response.status == 200 and kind.startswith("application/x-git-"):
                body = BytesIO(b"".join(read_until(deadline, response)))
                return urllib3.HTTPResponse(
                    body, {"Content-Type": kind}, 200, preload_content=False, request_url=url
                )
        cause = CAUSES.get(response.status, Cause.SERVER if response.status >= 500 else Cause.GARBLED)
        message = f"{server} answered {response.status} {response.reason}."
        if response.status == 200:
            message = f"{server} answered with a page, not as a Git server."
        elif cause is Cause.LOGIN:
            message += " Check the user name, and the password or token."
        elif cause is Cause.MISSING or response.get_redirect_location():
            cause, message = Cause.ADDRESS, f"{message} Give the address that git clone ends up at."
        raise TargetError(cause, message, retry_after=retry_after(response))


class _SSH(client.SubprocessSSHVendor):
    """Ends an exchange that outlasts its deadline: ssh's own timeouts miss a server whose Git hangs."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.watchdogs: list[Timer] = []

    def run_command(self, *arguments: Any, **options: Any) -> client.SubprocessWrapper:
        try:
            connection = super().run_command(*arguments, **options)
        except FileNotFoundError as error:
            raise TargetError(Cause.ADDRESS, "Install OpenSSH's client, ssh, beside the worker.") from error
        self.watchdogs.append(Timer(self.seconds, connection.proc.kill))
        self.watchdogs[-1].start()
        return connection

    def __enter__(self) -> Self:
        self.deadline = time.monotonic() + self.seconds
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        for watchdog in self.watchdogs:
            watchdog.cancel()
        if error and self.watchdogs and time.monotonic() >= self.deadline:
            raise TimeoutError from error


def _ssh_command(access: Access) -> str:
    options = [
        "BatchMode=yes",
        "StrictHostKeyChecking=yes",
        f"ConnectTimeout={max(1, round(access.timeout))}",
    ]
    if access.credentials:
        options += [f'IdentityFile="{access.credentials}"', "IdentitiesOnly=yes", "IdentityAgent=none"]
    if access.known_hosts:
        options.append(f'UserKnownHostsFile="{access.known_hosts}"')
    return shlex.join(["ssh", *(f"-o{option}" for option in options)])


def _read(file: Path | None) -> str | None:
    if file is None:
        return None
    try:
        return file.read_text("utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        raise TargetError(Cause.CREDENTIALS, f"Can't read the credentials file {file.name}.") from error


def _trust(bundle: Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cadata=_read(bundle))
    except (ssl.SSLError, ValueError, TypeError) as error:
        raise TargetError(Cause.CREDENTIALS, "The CA bundle holds no PEM certificate.") from error
