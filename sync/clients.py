"""Caches one client per target in each worker process, so that connections and sign-ins are reused."""

from pathlib import Path

from django.conf import settings

from sync.drivers.errors import Cause, TargetError
from sync.models import Target
from sync.types import target_types

_clients: dict[int, tuple[object, object]] = {}


def client_for(target: Target) -> object:
    files = sorted((path, path.stat().st_mtime_ns) for path in Path(settings.CREDENTIALS_DIR).glob("[!.]*"))
    version = (target.spec, files)
    if target.pk not in _clients or _clients[target.pk][0] != version:
        _clients[target.pk] = version, target_types[target.type].connect(target)
    return _clients[target.pk][1]


def verified_client(target: Target) -> object:
    """The client, after checking that it reaches the same system that the target first connected to."""
    client = client_for(target)
    type, identity = target_types[target.type], ""
    if not target.identity and (identity := type.identity(client)):
        Target.objects.filter(pk=target.pk, identity="").update(identity=identity)
        target.refresh_from_db(fields=["identity"])
    if identity != target.identity and not type.recognises(client, target.identity):
        raise TargetError(
            Cause.CREDENTIALS,
            f"{target.name} now leads to a different system, so nothing is written. Put its address and "
            "credentials back or, if the system was rebuilt, accept it on the target's page.",
        )
    return client
