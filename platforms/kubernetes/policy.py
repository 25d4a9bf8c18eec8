"""What confines a namespace: annotations that admission plugins read, and a policy that needs no plugin."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from platforms.kubernetes.client.terms import Object
from platforms.kubernetes.syntax import ROLE, Labels, Taint, format_selector

STOCK_SELECTOR = "scheduler.alpha.kubernetes.io/node-selector"
OPENSHIFT_SELECTOR = "openshift.io/node-selector"
DEFAULT_TOLERATIONS = "scheduler.alpha.kubernetes.io/defaultTolerations"

# The policy reads keys of our own, so that it means the same on every distribution.
GUARDED = "tenantry.io/guarded-by"
MUST_SELECT = "tenantry.io/must-select"
MAY_TOLERATE = "tenantry.io/may-tolerate"
TENANT = "tenantry.io/tenant"
TENANT_ID = "tenantry.io/tenant-id"  # a later tenant of the same name must not inherit the data

SYSTEM = "^(kube-|openshift-|openshift$)"  # namespaces that the policy never applies to


@dataclass(frozen=True)
class Confinement:
    """Where a namespace's pods may run. An empty selector means the shared nodes."""

    selector: Labels
    taints: Sequence[Taint] = ()

    @property
    def tolerations(self) -> list[dict[str, str]]:
        return [taint.toleration() for taint in self.taints]

    def pod_fields(self) -> Object:
        fields = {"nodeSelector": dict(self.selector), "tolerations": self.tolerations}
        return {name: value for name, value in fields.items() if value}

    def annotations(self, *, openshift: bool) -> dict[str, str | None]:
        """The namespace's annotations. None means that one must be absent."""
        selector = format_selector(self.selector)
        annotations = {
            STOCK_SELECTOR: "" if openshift else selector,
            OPENSHIFT_SELECTOR: selector if openshift else "",
            DEFAULT_TOLERATIONS: json.dumps(self.tolerations) if self.taints else "",
            MUST_SELECT: selector,
            MAY_TOLERATE: ",".join(f"{taint.key}={taint.value}" for taint in self.taints),
        }
        # An empty selector is not the same as none: it would override the cluster's default.
        return {key: value or None for key, value in annotations.items()}


def _terms(annotation: str) -> str:
    return f"namespaceObject.metadata.?annotations[?'{annotation}'].orValue('').split(',').filter(t, t != '')"


VARIABLES = {
    "selector": _terms(MUST_SELECT),
    "tolerable": _terms(MAY_TOLERATE),
    "ours": f"namespaceObject.metadata.?labels[?'{GUARDED}'].hasValue()",
    "creating": "request.operation == 'CREATE'",
    # Only new tolerations are checked, or older pods could no longer be updated.
    "earlier": "oldObject == null ? [] : oldObject.spec.?tolerations.orValue([])",
    "added": "object.spec.?tolerations.orValue([]).filter(t, !(t in variables.earlier))",
}
OWN_TAINT = (
    "t.?operator.orValue('') != 'Exists' && (t.key + '=' + t.?value.orValue('')) in variables.tolerable"
)
NODE_CONDITION = "t.key.startsWith('node.kubernetes.io/')"
# With a pool's selector, tolerating other taints (a GPU's, say) is safe. On shared nodes it isn't.
HARMLESS = (
    "!t.key.startsWith('tenantry.') && "
    f"(!variables.ours || size(variables.selector) > 0 && !t.key.startsWith('{ROLE}'))"
)
# Each rule, and the message for a pod that breaks it.
RULES = {
    "!variables.creating || object.spec.?nodeName.orValue('') == ''": (
        "'spec.nodeName skips the scheduler, which is not allowed in this namespace'"
    ),
    "!variables.creating || variables.selector.all(term, "
    "object.spec.?nodeSelector[?term.split('=')[0]] == optional.of(term.split('=')[1]))": (
        "'pods in this namespace must have the nodeSelector ' + variables.selector.join(',')"
    ),
    "variables.added.all(t, t.?key.orValue('') != '')": (
        "'a toleration without a key would admit this pod to every pool'"
    ),
    f"variables.added.all(t, t.?key.orValue('') == '' || {OWN_TAINT} || {NODE_CONDITION} || {HARMLESS})": (
        "'a toleration would admit this pod to nodes that are reserved for others'"
    ),
}


def policy_spec() -> Object:
    rule = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": ["CREATE", "UPDATE"],
        "resources": ["pods"],
    }
    return {
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [rule | {"scope": "Namespaced"}]},
        "matchConditions": [
            {"name": "not-the-system", "expression": f"!request.namespace.matches('{SYSTEM}')"}
        ],
        "variables": [{"name": name, "expression": expression} for name, expression in VARIABLES.items()],
        "validations": [
            {"expression": expression, "messageExpression": message, "reason": "Forbidden"}
            for expression, message in RULES.items()
        ],
    }


def binding_spec(policy: str, installation: str, *, all_but: Collection[str] | None = None) -> Object:
    """Bind this installation's namespaces or, given `all_but`, every namespace except those."""
    if all_but is None:
        bound = {"key": GUARDED, "operator": "In", "values": [installation]}
    else:
        bound = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": sorted(all_but)}
    return {
        "policyName": policy,
        "validationActions": ["Deny"],
        "matchResources": {"namespaceSelector": {"matchExpressions": [bound]}},
    }
