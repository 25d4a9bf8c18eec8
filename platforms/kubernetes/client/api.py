"""A client for any path of the Kubernetes API, in plain dicts. One instance may serve many threads."""

import builtins
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Self
from urllib.parse import urlencode

import orjson
import urllib3
from kubernetes.client.configuration import Configuration
from kubernetes.client.rest import RESTClientObject

from platforms.kubernetes.client import login
from platforms.kubernetes.client.errors import refusal
from platforms.kubernetes.client.terms import NODES, Object, Right, api_path
from sync.drivers.errors import Cause, TargetError
from sync.drivers.http import reaching, read_until, retry_after

__all__ = ["NODES", "Kubernetes", "Object", "Right", "api_path"]

JSON = "application/json"
METADATA_ONLY = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
PAGE_SIZE = 500
CONNECTIONS = 40  # for parallel writes, a watch and a survey


class Kubernetes:
    """Every call ends within about `timeout` seconds, is sent once, and raises only TargetError."""

    def __init__(self, kubeconfig: Path, *, context: str | None = None, timeout: float = 10) -> None:
        self.timeout = timeout
        self._settings = Configuration()
        self._settings.connection_pool_maxsize = CONNECTIONS
        if not kubeconfig.is_file():
            raise TargetError(Cause.CREDENTIALS, f"There is no kubeconfig named {kubeconfig.name}.")
        try:
            login.load(kubeconfig, context, self._settings, timeout)
            self._pool = RESTClientObject(self._settings).pool_manager
        except TargetError:
            raise
        except Exception:  # the loader raises many types, and their text may quote a token
            wanted = f"the context {context}" if context else "a current context"
            message = f"{kubeconfig.name} is not a readable kubeconfig with {wanted}."
            raise TargetError(Cause.CREDENTIALS, message) from None
        self.address = self._settings.host.rstrip("/")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._pool.clear()

    def get(self, path: str) -> Object:
        return self._call("GET", path)

    def find(self, path: str) -> Object | None:
        """Like `get`, but None where there is no such object, or no such API."""
        try:
            return self.get(path)
        except TargetError as error:
            if error.cause is Cause.MISSING:
                return None
            raise

    def list(
        self, path: str, *, labels: str = "", fields: str = "", metadata_only: bool = False
    ) -> builtins.list[Object]:
        """The whole collection, or an error: never a part of it."""
        return list(self.each(path, labels=labels, fields=fields, metadata_only=metadata_only))

    def each(
        self, path: str, *, labels: str = "", fields: str = "", metadata_only: bool = False
    ) -> Iterator[Object]:
        """Like `list`, with one page in memory at a time."""
        query = {"limit": PAGE_SIZE, "labelSelector": labels, "fieldSelector": fields}
        while True:
            page = self._call("GET", path, query=query, accept=METADATA_ONLY if metadata_only else JSON)
            if "items" not in page:
                raise TargetError(Cause.GARBLED, f"{self.address} did not answer {path} with a list.")
            yield from page["items"] or ()
            query["continue"] = page.get("metadata", {}).get("continue")
            if not query["continue"]:
                return

    def create(self, path: str, body: Object, *, dry_run: bool = False) -> Object:
        """`path` is the collection's."""
        return self._write("POST", path, body, JSON, dry_run)

    def merge(self, path: str, patch: Object, *, dry_run: bool = False) -> Object:
        """A merge patch, which never creates. None removes; `metadata.resourceVersion` guards the write."""
        return self._write("PATCH", path, patch, "application/merge-patch+json", dry_run)

    def apply(self, path: str, body: Object, *, force: bool = False, dry_run: bool = False) -> Object:
        """Server-side apply. It creates what is missing, so it is not for Nodes."""
        return self._write("PATCH", path, body, "application/apply-patch+yaml", dry_run, force=force)

    def delete(self, path: str, *, uid: str | None = None, grace_seconds: int | None = None) -> None:
        """With `uid`, a newer object of the same name is not deleted."""
        self._call("DELETE", path, body={"preconditions": {"uid": uid}, "gracePeriodSeconds": grace_seconds})

    def evict(self, namespace: str, name: str, *, uid: str | None = None) -> None:
        """Ask a pod to leave. A disruption budget that forbids it for now is a CONFLICT."""
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": name},
            "deleteOptions": {"preconditions": {"uid": uid}},
        }
        self.create(api_path("v1", "pods", namespace, name) + "/eviction", eviction)

    def version(self, path: str) -> str:
        """The collection's present resourceVersion, from which a watch can start."""
        page = self._call("GET", path, query={"limit": 1}, accept=METADATA_ONLY)
        return str(page.get("metadata", {}).get("resourceVersion", ""))

    def watch(self, path: str, since: str, *, seconds: int = 60) -> Iterator[tuple[str, Object]]:
        """Yield (ADDED, MODIFIED, DELETED, BOOKMARK; object) for `seconds`. A stale start is a CONFLICT."""
        query = {"watch": 1, "resourceVersion": since, "timeoutSeconds": seconds, "allowWatchBookmarks": 1}
        with self._open("GET", path, query, None, {"Accept": JSON}, seconds + self.timeout) as chunks:
            rest = b""
            for chunk in chunks:
                *lines, rest = (rest + chunk).split(b"\n")
                for event in map(self._parse, lines):
                    if event.get("type", "ERROR") == "ERROR":
                        status = event.get("object", {})
                        raise refusal(self.address, status.get("code", 200), orjson.dumps(status))
                    yield event["type"], event["object"]

    def identity(self) -> str:
        """The UID of kube-system, which identifies the cluster even if its address changes."""
        return str(self.get(api_path("v1", "namespaces", name="kube-system"))["metadata"]["uid"])

    def check(self, rights: Iterable[Right] = (Right("list", "nodes"),)) -> builtins.list[str]:
        """What is wrong with the connection, a sentence each. Empty when all is well."""
        try:
            return [f"The account lacks the right to {right}." for right in rights if not self.may(right)]
        except TargetError as error:
            return [str(error)]

    def may(self, right: Right) -> bool:
        resource, _, subresource = right.resource.partition("/")
        resource, _, group = resource.partition(".")
        asked = right._asdict() | {"resource": resource, "group": group, "subresource": subresource}
        path = api_path("authorization.k8s.io/v1", "selfsubjectaccessreviews")
        return bool(self.create(path, {"spec": {"resourceAttributes": asked}})["status"]["allowed"])

    def _write(
        self, method: str, path: str, body: object, content_type: str, dry_run: bool, force: bool = False
    ) -> Object:
        # Without strict validation, the server silently drops fields that it doesn't know.
        query = {"fieldManager": "tenantry", "fieldValidation": "Strict", "dryRun": dry_run and "All"}
        return self._call(method, path, query=query | {"force": force}, body=body, content_type=content_type)

    def _call(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, object] | None = None,
        body: object = None,
        content_type: str = JSON,
        accept: str = JSON,
    ) -> Object:
        headers = {"Accept": accept, "Content-Type": content_type}
        content = None if body is None else orjson.dumps(body)
        with self._open(method, path, query or {}, content, headers, self.timeout) as chunks:
            reply = self._parse(b"".join(chunks))
        if "kind" not in reply and path != "/version":
            raise TargetError(Cause.GARBLED, f"{self.address} does not answer as a Kubernetes API server.")
        return reply

    def _parse(self, content: bytes) -> Object:
        try:
            if isinstance(reply := orjson.loads(content), dict):
                return reply
        except orjson.JSONDecodeError:
            pass
        raise TargetError(Cause.GARBLED, f"The reply of {self.address} is cut short, or is not Kubernetes'.")

    @contextmanager
    def _open(
        self,
        method: str,
        path: str,
        query: Mapping[str, object],
        body: bytes | None,
        headers: dict[str, str],
        seconds: float,
    ) -> Iterator[Iterator[bytes]]:
        deadline = time.monotonic() + seconds
        url = f"{self.address}{path}?{urlencode({key: value for key, value in query.items() if value})}"
        with reaching(self.address):
            response = self._pool.urlopen(
                method,
                url,
                body=body,
                headers=headers | self._login() | {"User-Agent": "tenantry"},
                timeout=urllib3.Timeout(total=seconds, connect=self.timeout),
                retries=False,
                redirect=False,
                preload_content=False,
            )
            try:
                chunks = read_until(deadline, response)
                if response.status >= 300:
                    raise refusal(self.address, response.status, b"".join(chunks), retry_after(response))
                yield chunks
            finally:
                response.close()  # drops the connection only if the body was left unread
                response.release_conn()

    def _login(self) -> dict[str, str]:
        token = self._settings.get_api_key_with_prefix("BearerToken", alias="authorization")
        if token and not token.strip().isprintable():
            raise TargetError(Cause.CREDENTIALS, "The kubeconfig's token has a line break in it.")
        return {"Authorization": token.strip()} if token else {}
