"""A pass's calls to its target. Resource types that don't depend on each other are called in parallel."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from django.db import connection

from sync import observing
from sync.clients import verified_client
from sync.drivers.errors import TargetError
from sync.models import Resource, Target
from sync.types import Edit, Observed, ResourceType, Session, Sort, resource_types

TYPES_AT_ONCE = 8
Item = TypeVar("Item", Resource, Edit)
Answer = Observed | Exception | None
Answers = dict[int, Answer]  # by resource id


def by_type(items: Iterable[Item]) -> dict[ResourceType, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[resource_types[_resource(item).type]].append(item)
    return groups


class Calls:
    def __init__(self, target: Target, client: object = None) -> None:
        self.target, self.client = target, client
        self.target_error: Exception | None = None  # once set, no more calls are made
        self._ahead: Answers = {}
        self._ids_ahead: dict[str, str] = {}

    def read_ahead(self, session: Session, resources: list[Resource]) -> None:
        """Read resources early, ignoring dependency order. The results are discarded at the first write."""
        self._ahead, self._ids_ahead = self.read(session, resources, wary=True), session.remote_ids

    def read(self, session: Session, resources: list[Resource], *, wary: bool = False) -> Answers:
        """What the target shows: None where there is no such object, and an error where that is unknown."""

        def read(type: ResourceType, group: list[Resource]) -> list[Answer]:
            seen = type.read(session, group)
            if wary and group[1:]:
                observing.doubt_listing(type, session, [one for one in group if one.key not in seen])
            return [seen.get(one.key) for one in group]

        if not session.remote_ids.items() <= self._ids_ahead.items():
            self._ahead = {}
        known = {one.pk: self._ahead.pop(one.pk) for one in resources if one.pk in self._ahead}
        return known | self._each(session, read, [one for one in resources if one.pk not in known])

    def write(self, session: Session, edits: list[Edit]) -> Answers:
        """The server's new view of each object, an error, or None where it must be read again."""
        self._ahead = {}
        return self._each(session, lambda type, group: type.write_all(session, group), edits)

    def _each(
        self, session: Session, call: Callable[[ResourceType, list[Item]], list[Answer]], items: list[Item]
    ) -> Answers:
        groups = by_type(items)
        remote = [type for type in groups if type.sort is not Sort.LOCAL]
        refusal = self._connect(session) if remote else None

        def attempt(type: ResourceType) -> Answers:
            ids = [_resource(item).pk for item in groups[type]]
            if refusal and type.sort is not Sort.LOCAL:
                return dict.fromkeys(ids, refusal)
            try:
                return dict(zip(ids, call(type, groups[type]), strict=True))
            except Exception as error:
                return dict.fromkeys(ids, error)

        def attempt_aside(type: ResourceType) -> Answers:
            try:
                return attempt(type)
            finally:
                connection.close()

        answers: Answers = {}
        with ThreadPoolExecutor(TYPES_AT_ONCE - 1) as threads:
            aside = {type: threads.submit(attempt_aside, type) for type in remote[1:]}
            for type in sorted(groups, key=aside.__contains__):
                answers |= aside[type].result() if type in aside else attempt(type)
        for answer in answers.values():
            if isinstance(answer, TargetError) and answer.target_wide:
                self.target_error = answer
        return answers

    def _connect(self, session: Session) -> Exception | None:
        """Connect if needed. Returns the error that prevents calls to the target, if any."""
        if not self.target_error:
            try:
                session.client = self.client = self.client or verified_client(self.target)
            except Exception as error:
                return error
        return self.target_error


def _resource(item: Resource | Edit) -> Resource:
    return item.resource if isinstance(item, Edit) else item
