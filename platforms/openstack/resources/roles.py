"""The roles on a project, whose name is the key.

Fields are "users:NAME:ROLE", "groups:NAME:ROLE" and, for our own account, "portal::ROLE".
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from core.fields import Given
from core.wants import Fields
from platforms.openstack.connection import Client
from platforms.openstack.resources import project_id
from platforms.openstack.target import OpenStackSpec
from sync.models import Resource
from sync.types import Edit, Observed, ResourceType, Session, Sort

NO_ACCOUNT = "no account"
ACCOUNTS_A_CALL = 20  # one more call costs about as much as listing this many accounts


class Account(NamedTuple):
    collection: str
    name: str


def _account(field: str) -> Account:
    collection, name, _ = field.split(":", 2)
    return Account("users" if collection == "portal" else collection, name)


def _role(field: str) -> str:
    return field.split(":", 2)[2]


def _fields(resource: Resource) -> set[str]:
    return {*(resource.wanted or ()), *(resource.before or ())}


def _counts(resource: Resource, field: str) -> bool:
    """Whether to look for an existing role. If not, we grant it, and so revoke it when the member leaves."""
    return resource.adopt or field in (resource.before or ())


class Roles(ResourceType[Client]):
    name = "project-roles"
    sort = Sort.UNMARKED

    def read(self, session: Session[Client], resources: list[Resource]) -> dict[str, Observed]:
        keystone = session.client.keystone
        projects = {resource: project for resource in resources if (project := project_id(session, resource))}
        given = self._given(session, [p for r, p in projects.items() if r.adopt or r.before])
        found: dict[Resource, Fields] = {resource: {} for resource in projects}
        ids: dict[Account, str | None] = {}
        unlisted = []
        for resource, project in projects.items():
            for field in _fields(resource):
                if holder := _counts(resource, field) and given[project].get(field.casefold()):
                    found[resource][field], ids[_account(field)] = True, holder
                else:
                    unlisted.append((resource, field))
        ids |= self._ids(session, {_account(field) for _, field in unlisted} - ids.keys())

        def holds(pair: tuple[Resource, str]) -> bool | str | None:
            resource, field = pair
            if not (holder := ids[account := _account(field)]):
                return NO_ACCOUNT if field in (resource.wanted or ()) else None
            # The list may be incomplete, so ask about this role directly.
            role = keystone.find("roles", _role(field)) if _counts(resource, field) else None
            return role is not None and keystone.is_assigned(
                projects[resource], account.collection, holder, role
            )

        for (resource, field), held in zip(
            unlisted, session.client.parallel.map(holds, unlisted), strict=True
        ):
            if held:
                found[resource][field] = held
        return {resource.key: self._observed(fields, ids) for resource, fields in found.items()}

    def _observed(self, fields: Fields, ids: dict[Account, str | None]) -> Observed:
        missing = sorted({_account(field).name for field, value in fields.items() if value == NO_ACCOUNT})
        return Observed(fields, facts={"no_account": missing}, raw=ids)

    def _given(self, session: Session[Client], projects: list[str]) -> dict[str, dict[str, str]]:
        """The holder's id for each assigned role, by project and lower-cased field."""
        keystone, domain = session.client.keystone, self._domain(session)
        portal = keystone.token().user_id
        given: dict[str, dict[str, str]] = defaultdict(dict)
        for each in keystone.assignments(projects) if projects else ():
            sort = "user" if "user" in each else "group"
            holder, role, roles = each[sort], each["role"]["name"], given[each["scope"]["project"]["id"]]
            if holder["id"] == portal:
                roles[f"portal::{role}".casefold()] = portal
            if holder.get("domain", {}).get("id") == domain:
                roles[f"{sort}s:{holder['name']}:{role}".casefold()] = holder["id"]
        return given

    def _ids(self, session: Session[Client], accounts: set[Account]) -> dict[Account, str | None]:
        keystone, domain = session.client.keystone, self._domain(session)
        known = {Account("users", ""): keystone.token().user_id}
        if accounts - known.keys():
            known |= self._directory(session, accounts)
        unknown = list(accounts - known.keys())
        ids = session.client.parallel.map(lambda account: keystone.find(*account, domain_id=domain), unknown)
        return {a: known[a] for a in accounts & known.keys()} | dict(zip(unknown, ids, strict=True))

    def _directory(self, session: Session[Client], accounts: Iterable[Account]) -> dict[Account, str]:
        """All accounts, if the last survey shows that listing them is cheaper than asking for these."""
        surveyed = set(session.target.fact("accounts") or ())
        existing = [account for account in accounts if account.name.casefold() in surveyed]
        if len(surveyed) >= ACCOUNTS_A_CALL * (len(existing) - 1):
            return {}
        collection = existing[0].collection
        listed = session.client.keystone.accounts(collection, self._domain(session))
        names = Counter(each["name"] for each in listed)  # federated users can share a name
        return {Account(collection, each["name"]): each["id"] for each in listed if names[each["name"]] == 1}

    def _domain(self, session: Session[Client]) -> str:
        return session.client.keystone.id_of("domains", OpenStackSpec.of(session.target).user_domain)

    def same(self, name: str, wanted: Given, found: Given) -> bool:
        return found == NO_ACCOUNT or (wanted is True) == (found is True)

    def write(self, session: Session[Client], edit: Edit) -> None:
        assert edit.seen is not None
        keystone, project, ids = session.client.keystone, project_id(session, edit.resource), edit.seen.raw
        roles = {name: keystone.id_of("roles", name) for name in set(map(_role, edit.changes))}

        def assign(field: str) -> None:
            account, present = _account(field), edit.changes[field] is True
            keystone.assign(project, account.collection, ids[account], roles[_role(field)], present=present)

        giving = {field for field, value in edit.changes.items() if value is True}
        for fields in (edit.changes.keys() - giving, giving):  # revoke, then grant
            session.client.parallel.map(assign, fields)
