"""The objects in which OpenShift's operators are told where to run their components."""

import io

from core import yamlio
from core.wants import Fields
from platforms.kubernetes import fields
from platforms.kubernetes.client import Client
from platforms.kubernetes.client.terms import Object
from platforms.kubernetes.objects import ObjectType
from sync.models import Resource
from sync.types import Edit, Observed, Session, Sort


class Setting(ObjectType):
    sort = Sort.SHARED

    def disruptive(self, edit: Edit) -> bool:
        return True


class Router(Setting):
    name = kind = "IngressController"
    api_version, plural = "operator.openshift.io/v1", "ingresscontrollers"


class Registry(Setting):
    name, kind = "image registry Config", "Config"
    api_version, plural = "imageregistry.operator.openshift.io/v1", "configs"


class Logging(Setting):
    name = kind = "ClusterLogging"
    api_version, plural = "logging.openshift.io/v1", "clusterloggings"


class Forwarder(Setting):
    name = kind = "ClusterLogForwarder"
    api_version, plural = "observability.openshift.io/v1", "clusterlogforwarders"


class Loki(Setting):
    name = kind = "LokiStack"
    api_version, plural = "loki.grafana.com/v1", "lokistacks"


CONFIG = "data[config.yaml]"
MADE_BY_US = "metadata.annotations[tenantry.io/created]"


class Monitoring(Setting):
    """Fields refer to the YAML in its config.yaml. Other people's settings and comments there are kept."""

    name = kind = "ConfigMap"
    api_version, plural = "v1", "configmaps"
    sort = Sort.SHARED_OR_MADE

    def observe(self, resource: Resource, document: Object) -> Observed:
        try:
            return super().observe(resource, document)
        except yamlio.YAMLError as error:
            line = str(error).partition(":")[0]  # the rest may quote a password
            return Observed(
                unreadable=f"config.yaml in {resource.key} is not valid, so it is left alone. {line}."
            )

    def extract(self, document: Object, names: set[str]) -> Fields:
        config = yamlio.load(fields.get(document, CONFIG) or "") or {}
        if not isinstance(config, dict):
            raise yamlio.YAMLError("Line 1")
        return super().extract(config, names)

    def alter(self, document: Object, changes: Fields) -> None:
        from ruamel.yaml import YAML

        if not changes:
            return
        editor, text = YAML(), io.StringIO()
        editor.preserve_quotes, editor.width = True, 2**20
        config = editor.load(fields.get(document, CONFIG) or "") or {}
        for name, value in changes.items():
            # yamlio.dump quotes text that the operator would read as a number or a boolean.
            fields.put(config, name, editor.load(yamlio.dump(value)))
        editor.dump(config, text)
        fields.put(document, CONFIG, text.getvalue() if config else None)

    def create(self, session: Session[Client], resource: Resource, document: Object) -> Object:
        """Use server-side apply: unlike create, RBAC can restrict it to one name."""
        fields.put(document, MADE_BY_US, "true")
        return session.client.apply(self.path(session, resource), document)

    def write(self, session: Session[Client], edit: Edit) -> Observed | None:
        seen = super().write(session, edit)
        if seen and edit.mark is None and fields.get(seen.raw, MADE_BY_US) and not seen.raw.get("data"):
            session.client.delete(self.path(session, edit.resource), uid=seen.remote_id)
            return None
        return seen
