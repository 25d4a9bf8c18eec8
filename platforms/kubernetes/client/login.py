"""Loads a kubeconfig, and renews logins that expire.

The library would run an exec plugin with no time limit, go on anonymously when it fails, and read a
tokenFile only once.
"""

import base64
import os
import signal
import subprocess
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import orjson
import yaml
from kubernetes.config.kube_config import KubeConfigLoader

from platforms.kubernetes.client.terms import Object
from sync.drivers.errors import Cause, TargetError
from sync.drivers.login import RENEW_AT, REREAD_SECONDS, Login

UNDATED_SECONDS = 300  # how long to use a plugin's token that has no expiry
CERTIFICATE = {"clientCertificateData": "client-certificate-data", "clientKeyData": "client-key-data"}


def load(kubeconfig: Path, context: str | None, settings: Any, timeout: float) -> None:
    """Fill in the library's Configuration. A file that is no kubeconfig may raise anything."""
    config, folder = yaml.safe_load(kubeconfig.read_bytes()), kubeconfig.absolute().parent
    names = _entry(config, "context", context or config["current-context"])
    user, login = _entry(config, "user", names.get("user")), None
    if "auth-provider" in user:  # the library renews its token once, with no time limit
        raise TargetError(Cause.CREDENTIALS, f"{kubeconfig.name} has an auth-provider. Use an exec plugin.")
    plugin, file = user.pop("exec", None), user.pop("tokenFile", None)
    if file and not user.get("token"):
        login = Login(lambda: (_read(folder / file), REREAD_SECONDS))
    elif plugin and not user.get("token"):
        cluster = _entry(config, "cluster", names["cluster"])
        login = Login(lambda: _sign_in(user, _run(plugin, cluster, folder, timeout)))
    has_token = login and login.token()  # first, since a plugin may give a certificate instead
    KubeConfigLoader(config, context or None, config_base_path=str(folder)).load_and_set(settings)
    settings.refresh_api_key_hook = None  # the library's hook copies all settings on every call
    if login and has_token:
        settings.refresh_api_key_hook = lambda _: settings.api_key.update(
            BearerToken=f"Bearer {login.token()}"
        )


def _entry(config: Object, sort: str, name: str | None) -> Object:
    return next((each[sort] for each in config.get(f"{sort}s") or () if each["name"] == name), None) or {}


def _read(file: Path) -> str:
    try:
        return file.read_text().strip()
    except (OSError, UnicodeError):
        raise TargetError(
            Cause.CREDENTIALS, f"The kubeconfig's tokenFile {file.name} is unreadable."
        ) from None


def _sign_in(user: Object, output: bytes) -> tuple[str, float]:
    """The plugin's token and how long to use it. A client certificate is put in `user`."""
    try:
        status = orjson.loads(output)["status"]
        if "token" not in status or status.keys() & CERTIFICATE:
            user |= {
                key: base64.b64encode(status[name].encode()).decode() for name, key in CERTIFICATE.items()
            }
        expiry = status.get("expirationTimestamp")
        life = expiry and (datetime.fromisoformat(expiry) - datetime.now(UTC)).total_seconds()
        return status.get("token", ""), life * RENEW_AT if life else UNDATED_SECONDS
    except (AttributeError, KeyError, TypeError, ValueError):
        raise TargetError(Cause.LOGIN, "The kubeconfig's exec plugin printed no credential.") from None


def _run(plugin: Object, cluster: Object, folder: Path, timeout: float) -> bytes:
    """Run an exec plugin. Its output may contain secrets, so errors never quote it."""
    spec: Object = {"interactive": False}
    if plugin.get("provideClusterInfo"):
        extensions = {each["name"]: each["extension"] for each in cluster.get("extensions") or ()}
        spec["cluster"] = cluster | {"config": extensions.get("client.authentication.k8s.io/exec")}
    question = {"apiVersion": plugin["apiVersion"], "kind": "ExecCredential", "spec": spec}
    variables = {each["name"]: each["value"] for each in plugin.get("env") or ()}
    name = f"The kubeconfig's exec plugin {Path(plugin['command']).name}"
    try:
        process = subprocess.Popen(
            [plugin["command"], *(plugin.get("args") or ())],
            cwd=folder,
            env=os.environ | variables | {"KUBERNETES_EXEC_INFO": orjson.dumps(question).decode()},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    except OSError as error:
        raise TargetError(Cause.CREDENTIALS, f"{name} can't be run: {error.strerror}.") from None
    with process:
        try:
            output, _ = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)  # it is often a script, with children
            raise TargetError(Cause.TIMEOUT, f"{name} did not answer in time.") from None
    if process.returncode:
        raise TargetError(Cause.LOGIN, f"{name} failed with status {process.returncode}.")
    return output
