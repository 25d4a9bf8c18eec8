"""A client for HPE's Hardware State Manager, API v2. One instance serves any number of threads."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import orjson
import urllib3

from platforms.cray.client.login import login_from
from sync.drivers.errors import Cause, TargetError
from sync.drivers.http import json_reply, send
from sync.drivers.parallel import Parallel

TIMEOUT = 30.0
WIDTH = 16  # parallel calls; HSM has 70 connections to its database
LABELS_A_CALL = 25  # a label has up to 255 characters, and gateways limit URLs to about 8,000
MOST_NEW_MEMBERS = 65_535 // 3  # HSM inserts a group in one SQL statement, 3 parameters per member


@dataclass(frozen=True, slots=True)
class Group:
    label: str
    members: frozenset[str] = frozenset()
    exclusive: str = ""
    tags: tuple[str, ...] = ()
    description: str = ""


@dataclass(frozen=True, slots=True)
class Component:
    xname: str
    state: str
    enabled: bool
    role: str
    subrole: str
    nid: int | None
    arch: str


@dataclass(slots=True)
class Hardware:
    uuid: str = ""
    serial: str = ""
    cpus: int = 0
    cpu_model: str = ""
    memory_mib: int = 0
    gpus: Counter[str] = field(default_factory=Counter)


@contextmanager
def understood() -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise TargetError(Cause.GARBLED, "HSM's answer does not have the form of its v2 API.") from error


class Hsm:
    def __init__(
        self,
        url: str,
        credentials: Path | None = None,
        ca_bundle: Path | None = None,
        timeout: float = TIMEOUT,
    ) -> None:
        if ca_bundle and not ca_bundle.is_file():
            raise TargetError(Cause.CREDENTIALS, f"The CA bundle {ca_bundle.name} is missing.")
        self.url, self.timeout = url.rstrip("/"), timeout
        self.http = urllib3.PoolManager(maxsize=2 * WIDTH, ca_certs=ca_bundle)
        self.parallel = Parallel(WIDTH)
        self.login = login_from(credentials, self.url, self.http) if credentials else None

    def check(self) -> None:
        """Raise TargetError if the address, the certificate, the login or our read access is wrong."""
        self._list("/State/Components?type=Cabinet&stateonly=true", "Components")
        self._list("/Inventory/Hardware?type=Cabinet")
        self._list("/groups/labels")

    @understood()
    def nodes(self) -> list[Component]:
        return [
            Component(
                xname=each["ID"],
                state=each.get("State", ""),
                enabled=each.get("Enabled", True),
                role=each.get("Role", ""),
                subrole=each.get("SubRole", ""),
                nid=each.get("NID"),
                arch=each.get("Arch", ""),
            )
            for each in self._list("/State/Components?type=Node", "Components")
        ]

    @understood()
    def hardware(self) -> dict[str, Hardware]:
        """Each node's hardware, by xname."""
        nodes: dict[str, Hardware] = defaultdict(Hardware)
        for xname, record, info in self._parts("Node", "Processor", "NodeAccel"):
            node = nodes[xname]
            if record["Type"] == "Node":
                node.uuid, node.serial = info.get("UUID", ""), info.get("SerialNumber", "")
                memory = record.get("NodeLocationInfo", {}).get("MemorySummary", {})
                node.memory_mib = int(float(memory.get("TotalSystemMemoryGiB") or 0) * 1024)
            elif record["Type"] == "NodeAccel" or info.get("ProcessorType") == "GPU":
                node.gpus[info.get("Model", "")] += 1
            else:
                node.cpus += int(info.get("TotalThreads") or info.get("TotalCores") or 0)
                node.cpu_model = info.get("Model", "")
        # DIMMs are by far the longest list, so it is read only if some node gives no total.
        totalled = {xname for xname, node in nodes.items() if node.memory_mib}
        if not totalled or len(totalled) < len(nodes):
            for xname, _, info in self._parts("Memory"):
                if xname not in totalled:
                    nodes[xname].memory_mib += int(info.get("CapacityMiB") or 0)
        return dict(nodes)

    @understood()
    def serials(self, xnames: Iterable[str] = ()) -> dict[str, str]:
        """Serial numbers by xname, for these nodes or, if none are given, for all."""
        query = urlencode({"type": "Node", "id": list(xnames)}, doseq=True)
        return {
            each["ID"]: each.get("PopulatedFRU", {}).get("NodeFRUInfo", {}).get("SerialNumber", "")
            for each in self._list(f"/Inventory/Hardware?{query}")
        }

    @understood()
    def groups(self, labels: Sequence[str] = ()) -> dict[str, Group]:
        """The groups with these labels, or all groups. HSM reads them one by one, so ask in batches."""
        parts = [labels[start : start + LABELS_A_CALL] for start in range(0, len(labels), LABELS_A_CALL)]
        paths = [f"/groups?{urlencode({'group': part}, doseq=True)}" for part in parts] or ["/groups"]
        lists = self.parallel.map(self._list, paths)
        return {each["label"]: group_from(each) for each in chain.from_iterable(lists)}

    @understood()
    def group(self, label: str) -> Group | None:
        """None only when HSM itself says that there is none."""
        try:
            return group_from(self._call("GET", group_path(label)))
        except TargetError as error:
            if error.cause is not Cause.MISSING:
                raise
            return None

    def create_group(self, group: Group) -> None:
        body = {
            "label": group.label,
            "description": group.description,
            "exclusiveGroup": group.exclusive,
            "tags": group.tags,
            "members": {"ids": sorted(group.members)},
        }
        self._call("POST", "/groups", body)

    def set_tags(self, label: str, tags: Iterable[str]) -> None:
        self._call("PATCH", group_path(label), {"tags": list(tags)})

    def delete_group(self, label: str) -> None:
        self._call("DELETE", group_path(label), expected=(Cause.MISSING,))

    def add_member(self, label: str, xname: str) -> None:
        """A conflict means "already there" or "held by a rival group": read the groups to tell which."""
        self._call("POST", f"{group_path(label)}/members", {"id": xname})

    def remove_member(self, label: str, xname: str) -> None:
        self._call(
            "DELETE", f"{group_path(label)}/members/{quote(xname, safe='')}", expected=(Cause.MISSING,)
        )

    def _parts(self, *types: str) -> Iterator[tuple[str, dict[str, Any], dict[str, Any]]]:
        """For each populated slot: the node's xname, the inventory record and the part's FRU info."""
        for record in self._list(f"/Inventory/Hardware?type={'&type='.join(types)}"):
            if part := record.get("PopulatedFRU"):
                xname = record["ID"] if record["Type"] == "Node" else record["ID"].rstrip("0123456789")[:-1]
                yield xname, record, part.get(f"{record['Type']}FRUInfo") or {}

    def _list(self, path: str, key: str | None = None) -> list[Any]:
        body = self._call("GET", path)
        if key:
            body = body.get(key) if isinstance(body, dict) else None
        if not isinstance(body, list):
            raise TargetError(Cause.GARBLED, f"{self.url} answers, but not as HSM does. Check the address.")
        return body

    def _call(self, method: str, path: str, body: object = None, expected: tuple[Cause, ...] = ()) -> Any:
        token = self.login.token() if self.login else None
        response = self._send(method, path, body, token)
        # CSM's gateway answers 403 for a missing permission, an expired token and no token alike.
        if response.status in (401, 403) and self.login and token:
            self.login.forget(token)
            response = self._send(method, path, body, self.login.token())
        if response.status == 401 or (response.status == 403 and not self.login):
            problem = (
                "refused our token" if self.login else "asks for a token, and the target has no credentials"
            )
            raise TargetError(Cause.LOGIN, f"HSM {problem}.")
        if response.status == 403:
            call = f"{method} /{path.split('?')[0].split('/')[1]}"
            raise TargetError(Cause.RIGHTS, f"Our account may not {call} in HSM, or its token has expired.")
        try:
            return json_reply(response, "HSM", detail="detail")
        except TargetError as error:
            if error.cause not in expected:
                raise
            return None

    def _send(self, method: str, path: str, body: object, token: str | None) -> urllib3.BaseHTTPResponse:
        headers = {"Content-Type": "application/json"}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        data = None if body is None else orjson.dumps(body)
        return send(self.http, "HSM", method, self.url + path, self.timeout, body=data, headers=headers)


def group_path(label: str) -> str:
    return f"/groups/{quote(label, safe='')}"


def group_from(body: dict[str, Any]) -> Group:
    return Group(
        label=body["label"],
        members=frozenset(body.get("members", {}).get("ids") or ()),
        exclusive=body.get("exclusiveGroup", ""),
        tags=tuple(body.get("tags") or ()),
        description=body.get("description", ""),
    )
