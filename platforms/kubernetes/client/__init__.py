from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:  # it is slow to load, and many processes never connect
    from platforms.kubernetes.client.api import Kubernetes

Client: TypeAlias = "Kubernetes"
