"""Runs the site's deploy command. It is a server setting, so that web users can't choose what runs."""

import os
import shlex
import signal
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from django.conf import settings

from core.specs import digest_of
from sync import actions, background
from sync.drivers.errors import Cause, TargetError
from sync.models import Resource
from sync.types import Edit, Observed, ResourceType, Session, Sort

if TYPE_CHECKING:
    from platforms.git.client.branch import GitBranch

TIMEOUT_SECONDS = 30 * 60


class DeployCommand(ResourceType["GitBranch"]):
    """A resource of the Git target. A write starts the command; the facts record its last result."""

    name = "nova-deploy"
    sort = Sort.ACTION
    timeout_seconds = 2 * TIMEOUT_SECONDS + 60  # it may have to wait for the previous revision

    def read(self, session: Session["GitBranch"], resources: list[Resource]) -> dict[str, Observed]:
        return {resource.key: _look(resource) for resource in resources}

    def write_all(
        self, session: Session["GitBranch"], edits: list[Edit]
    ) -> list[Observed | Exception | None]:
        return [_start(session, edit) for edit in edits]


def _start(session: Session["GitBranch"], edit: Edit) -> Observed | TargetError:
    resource, facts = edit.resource, edit.resource.facts or {}
    if facts.get("failed") == resource.generation:  # a retry or a change brings a new generation
        return TargetError(Cause.REFUSED, facts["failure"])
    snapshot = session.client.fetch()
    values = snapshot.read(edit.wanted["path"]) or b""
    background.start(_job(resource), partial(_deploy, edit, snapshot.commit, values))
    return _running(resource)


def _job(resource: Resource) -> str:
    return f"nova-{digest_of(resource.key)[:16]}"


def _running(resource: Resource) -> Observed:
    """`terminating` stops the engine from comparing or writing until the command ends."""
    return Observed(waiting="The deploy command is running.", terminating=True, facts=resource.facts)


def _look(resource: Resource) -> Observed:
    """Only a new revision counts as a change. The other fields are just the command's arguments."""
    if background.is_running(_job(resource)):
        return _running(resource)
    deployed = {"revision": (resource.facts or {}).get("revision")}
    return Observed((resource.wanted or {}) | deployed, facts=resource.facts)


def _deploy(edit: Edit, commit: str, values: bytes) -> None:
    resource = edit.resource
    try:
        with tempfile.NamedTemporaryFile(suffix=".yaml") as file:
            file.write(values)
            file.flush()
            given = edit.wanted | {"deployment": edit.key, "values": file.name, "commit": commit}
            variables = {f"NOVA_{name.upper()}": str(value) for name, value in given.items()}
            failure = _run(variables, settings.HOME / f"nova-deploy-{edit.key}.log")
    except OSError as error:
        failure = f"The deploy command can't be started: {error.strerror}."
    if failure:
        facts = (resource.facts or {}) | {"failure": failure, "failed": resource.generation + 1}
    else:
        facts = {"revision": edit.wanted["revision"], "commit": commit}
    actions.conclude(resource, facts)


def _run(variables: dict[str, str], log: Path) -> str:
    """Returns what went wrong. Helm's output can quote secrets, so it goes only to a private file."""
    try:
        command = shlex.split(settings.NOVA_DEPLOY_COMMAND)
    except ValueError as error:
        return f"The deploy command can't be read: {error}."
    if not command:
        return "Set TENANTRY_NOVA_DEPLOY_COMMAND on the worker too, then retry."
    log.touch(0o600)
    with log.open("wb") as output:
        process = subprocess.Popen(
            command,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=0,
        )
    try:
        outcome = f"exited with {process.wait(TIMEOUT_SECONDS)}"
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        outcome = f"was stopped after {TIMEOUT_SECONDS // 60} minutes"
    advice = f"Read {log.name} in the worker's data folder, then retry."
    return f"The deploy command {outcome}. {advice}" if process.returncode else ""
