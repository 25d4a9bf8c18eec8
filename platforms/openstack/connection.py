"""The type of a cloud's client, for annotations."""

from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:  # it is slow to load, and many processes never connect
    from platforms.openstack.client import OpenStack

Client: TypeAlias = "OpenStack"
