"""Plain JSON calls over openstacksdk's session.

The SDK's resource classes choose microversions themselves, and those skip Nova's validation of extra
specs, hide a hypervisor's size and cut lists of server groups short.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import orjson
import requests
import urllib3
from keystoneauth1 import exceptions
from openstack.config import OpenStackConfig
from openstack.config.cloud_region import CloudRegion
from openstack.exceptions import SDKException

from sync.drivers.errors import Cause, TargetError
from sync.drivers.http import reaching, read_until, refusal

Json = dict[str, Any]

NAMES = {"identity": "Keystone", "compute": "Nova", "placement": "Placement"}
CONNECTIONS = 24  # kept open to each service: for a pass's writes, their fan-out and a survey
BROKEN = (urllib3.exceptions.HTTPError, TimeoutError)
MALFORMED = (AttributeError, LookupError, TypeError, ValueError)


def read_clouds_yaml(path: Path, cloud: str, timeout: float) -> CloudRegion:
    """Load the named cloud, or the only one. Reads a secure.yaml beside it, but not the environment."""
    try:
        secure = [str(path.with_name("secure.yaml"))]
        file = OpenStackConfig([str(path)], vendor_files=[], secure_files=secure, load_envvars=False)
        if not file.config_filename:
            raise TargetError(Cause.CREDENTIALS, f"{path.name} is missing, unreadable or not YAML.")
        names = list(file.get_cloud_names())
        if not cloud and len(names) == 1:
            (cloud,) = names
        if cloud not in names:
            raise TargetError(Cause.CREDENTIALS, f"Set `cloud` to one in {path.name}: {', '.join(names)}.")
        region = file.get_one(cloud)
        region.config["api_timeout"] = float(region.config.get("api_timeout") or timeout)
    except (SDKException, exceptions.ClientException, *MALFORMED) as error:
        raise TargetError(Cause.CREDENTIALS, f"{path.name} is not a usable clouds.yaml: {error}") from error
    if region.config["auth_type"].endswith("password") and not region.auth.get("password"):
        raise TargetError(
            Cause.CREDENTIALS, f"{path.name} has no password. Horizon's download leaves it out."
        )
    for option in ("cacert", "cert", "key"):
        if name := region.config.get(option):
            region.config[option] = str(path.parent / name)
            if not (path.parent / name).is_file():
                raise TargetError(Cause.CREDENTIALS, f"The {option} file that {path.name} names is missing.")
    http: Any = region.get_session().session
    http.hooks["response"].append(_read_in_time)
    for adapter in http.adapters.values():
        adapter.init_poolmanager(len(NAMES), CONNECTIONS)
    return region


def _read_in_time(response: requests.Response, *, timeout: float, **options: object) -> None:
    """Read the body within a deadline. requests times out only on silence, not on a slow trickle."""
    deadline, raw = time.monotonic() + timeout - response.elapsed.total_seconds(), response.raw
    try:
        body = BytesIO(b"".join(read_until(deadline, raw)))
    finally:
        raw.close()  # drops the connection only if the body was left unread
        raw.release_conn()
    response.raw = urllib3.HTTPResponse(
        body, raw.headers, raw.status, reason=raw.reason, preload_content=False, enforce_content_length=False
    )


@contextmanager
def asking(server: str) -> Iterator[None]:
    """Turn errors from logging in, version discovery or calls to `server` into TargetError."""
    try:
        yield
    except (exceptions.ClientException, SDKException, *BROKEN, *MALFORMED) as error:
        for cause in _causes(error):
            if isinstance(cause, exceptions.HttpError) and cause.response is not None:
                raise _refusal(cause.response, server) from error
            if isinstance(cause, BROKEN):
                with reaching(server):
                    raise getattr(cause, "reason", None) or cause from error
        if isinstance(error, exceptions.CatalogException):
            raise TargetError(Cause.ADDRESS, f"Keystone's catalog has no {server}: {error}") from error
        if isinstance(error, exceptions.AuthorizationFailure | exceptions.MissingAuthMethods):
            raise TargetError(Cause.LOGIN, str(error)) from error
        raise TargetError(Cause.GARBLED, f"The answer is not {server}'s. Check the address.") from error


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__context__


def _refusal(response: requests.Response, server: str) -> TargetError:
    try:
        (fault,) = orjson.loads(response.content).values()  # {"error": …} or, in Nova, {"badRequest": …}
        message = fault[0]["detail"] if isinstance(fault, list) else fault["message"]  # a list is Placement's
    except MALFORMED:
        message = None
    # A 404 from the login must not be mistaken for "the object is gone".
    logging_in = urlsplit(response.url).path.endswith("/auth/tokens")
    if response.status_code == 401 or (response.status_code == 404 and message and logging_in):
        return TargetError(Cause.LOGIN, "Keystone refused the login. Check the user, password and project.")
    if message and response.status_code == 403 and message.startswith("Quota exceeded"):
        return TargetError(Cause.REFUSED, message)
    return refusal(response.raw, server, message)


class Service:
    """One API of a cloud. Threads may share it."""

    type: str
    microversion: str | None = None

    def __init__(self, region: CloudRegion) -> None:
        self.region = region
        self.name = NAMES[self.type]
        self.session: Any = region.get_session()

    def token(self) -> Any:
        with asking("Keystone"):
            return self.session.auth.get_access(self.session)

    @cached_property
    def url(self) -> str:
        self.token()
        with asking(self.name):
            return str(self.region.get_session_client(self.type).get_endpoint()).rstrip("/")

    def call(self, method: str, path: str, key: str = "", body: Json | None = None, **query: object) -> Any:
        """The part of the reply that is under `key`, or without one all of it."""
        self.token()  # first, so that Keystone's troubles aren't blamed on this service
        with asking(self.name):
            response = self.session.request(
                self.url + path,
                method,
                json=body,
                params=query,
                microversion=self.microversion,
                microversion_service_type=self.type,
                redirect=False,
                log=False,
            )
            if response.is_redirect:
                raise _refusal(response, self.name)
            reply = orjson.loads(response.content) if response.content else {}
            return reply[key] if key else reply

    def get(self, path: str, key: str = "") -> Json | None:
        """One object, or None when the API itself says that there is none."""
        try:
            return self.call("GET", path, key)
        except TargetError as error:
            if error.cause is not Cause.MISSING:
                raise
            return None

    def listing(self, path: str, key: str, **query: object) -> list[Json]:
        """All pages of a list, or an error: never a part of it."""
        found: list[Json] = []
        while True:
            page = self.call("GET", path, "", None, **query)
            with asking(self.name):
                found += page[key]
                following = self._next_query(page, key, query) if page[key] else None
            if not (following or page.get("truncated")):
                return found
            if not following or following == query:  # old Keystone and LDAP can't page
                raise TargetError(Cause.GARBLED, f"{self.name} cut its list of {key} short (list_limit).")
            query = following

    def _next_query(self, page: Json, key: str, query: Json) -> Json | None:
        links = {link["rel"]: link["href"] for link in page.get(f"{key}_links", ())} or page.get("links", {})
        # Only the query: behind a proxy, the link's address is often an internal one.
        return dict(parse_qsl(urlsplit(links.get("next") or "").query))
