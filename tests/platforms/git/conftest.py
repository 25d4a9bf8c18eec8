"""Git's own server programs behind SSH, on loopback."""

import asyncio
import os
import shlex
import subprocess
import threading
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace

import asyncssh
import pytest

from platforms.git.client.transport import Access
from sandbox.processes import free_port

SERVICES = {"git-upload-pack": "upload-pack", "git-receive-pack": "receive-pack"}


async def git_over_ssh(channel):
    """Runs the Git service that was asked for. The account `stalled` gets no answer."""
    if channel.get_extra_info("username") == "stalled":
        return await channel.wait_closed()
    service, path = shlex.split(channel.command)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    environment = {"PATH": os.environ["PATH"], "GIT_PROTOCOL": channel.env.get("GIT_PROTOCOL", "")}
    git = await asyncio.create_subprocess_exec("git", SERVICES[service], path, env=environment, **pipes)

    async def relay(source, sink):
        with suppress(OSError, asyncssh.Error):
            while data := await source.read(65536):
                sink.write(data)

    feeding = asyncio.create_task(relay(channel.stdin, git.stdin))
    feeding.add_done_callback(lambda _: git.stdin.close())
    await asyncio.gather(relay(git.stdout, channel.stdout), relay(git.stderr, channel.stderr))
    return channel.exit(await git.wait())


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("ssh keys"), free_port()
    keys = {name: asyncssh.generate_private_key("ssh-ed25519") for name in ("host", "key", "stranger")}
    public = {name: key.export_public_key().decode() for name, key in keys.items()}
    for name, key in keys.items():
        (folder / name).touch(0o600)
        key.write_private_key(folder / name)
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {public['host']}")
    (folder / "other_hosts").write_text(f"[127.0.0.1]:{port} {public['stranger']}")
    trust = {
        "server_host_keys": [keys["host"]],
        "authorized_client_keys": asyncssh.import_authorized_keys(public["key"]),
    }

    async def listen():
        return await asyncssh.listen("127.0.0.1", port, process_factory=git_over_ssh, encoding=None, **trust)

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(listen())
    threading.Thread(target=loop.run_forever, daemon=True).start()
    access = Access(folder / "key", "git", known_hosts=folder / "known_hosts", timeout=60)
    yield SimpleNamespace(port=port, folder=folder, access=access)
    loop.call_soon_threadsafe(server.close)
    loop.call_soon_threadsafe(loop.stop)


@pytest.fixture
def ssh(sshd, repository):
    return SimpleNamespace(
        url=f"ssh://127.0.0.1:{sshd.port}{repository.path}",
        access=sshd.access,
        using=lambda **files: replace(
            sshd.access, **{key: sshd.folder / name for key, name in files.items()}
        ),
    )


@pytest.fixture
def local(repository):
    return SimpleNamespace(url=repository.url, access=Access())
