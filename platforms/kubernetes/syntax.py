"""Labels, taints and selectors: how they are written, and which ones people may set."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple, Self

Labels = Mapping[str, str]

# A kubelet can't put a label with this prefix on its own Node, so a machine can't join a pool by itself.
POOL = "tenantry.node-restriction.kubernetes.io/pool"
CLOSED = "tenantry.io/closed"  # a taint that nobody may tolerate
ROLE = "node-role.kubernetes.io/"
POD_SECURITY = "pod-security.kubernetes.io/enforce"
EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")

WORD = re.compile(r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?")
WORD_RULE = "up to 63 letters, digits, “-”, “_” and “.”, with a letter or digit at each end"
DNS_LABEL = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")

# Managed by the kubelet, the control plane or a cloud, which would refuse or undo our write.
SYSTEM_NODE_KEYS = re.compile(
    r"(beta\.)?kubernetes\.io/(hostname|os|arch)|agentpool|node-role\.kubernetes\.io/(master|control-plane)"
    r"|(node\.kubernetes\.io|kubernetes\.azure\.com|eks\.amazonaws\.com|cloud\.google\.com|karpenter\.sh)/.*"
    r"|(tenantry\.io|tenantry\.node-restriction\.kubernetes\.io)/.*"
)
# On a namespace, these steer admission, Pod Security, scheduling or an operator that grants rights.
SYSTEM_NAMESPACE_KEYS = re.compile(
    r"(.*\.)?(kubernetes\.io|k8s\.io|x-k8s\.io|openshift\.io|tenantry\.io|stakater\.com|clastix\.io"
    r"|azure\.com|gatekeeper\.sh|kyverno\.io|cattle\.io|argoproj\.io)/.*|control-plane|runlevel"
)
HARMLESS_NAMESPACE_KEYS = re.compile(
    r"app\.kubernetes\.io/.*|(kubernetes|openshift)\.io/description|openshift\.io/display-name"
)


class Malformed(ValueError):
    """The message is for whoever typed the value."""


def check_key(key: str) -> None:
    prefix, slash, name = key.rpartition("/")
    if slash and (len(prefix) > 253 or not all(map(DNS_LABEL.fullmatch, prefix.split(".")))):
        raise Malformed(f"The part of “{key[:80]}” before the slash must be a DNS name, in lower case.")
    if not WORD.fullmatch(name):
        raise Malformed(f"“{key[:80]}” is not a valid key: use {WORD_RULE}.")


def check_label(key: str, value: str) -> None:
    check_key(key)
    if value and not WORD.fullmatch(value):
        raise Malformed(f"“{value[:80]}” is not a valid value for {key}: use {WORD_RULE}.")


def check_node_label(key: str, value: str) -> None:
    """For the labels and taints that an admin puts on Nodes."""
    check_label(key, value)
    if SYSTEM_NODE_KEYS.fullmatch(key):
        raise Malformed(f"{key} is managed by Kubernetes, the cloud or Tenantry, so it can't be set here.")


def check_namespace_key(key: str, value: str) -> None:
    """For the labels and annotations that a requester puts on namespaces."""
    check_key(key)
    tightens = key.startswith("pod-security.kubernetes.io/") and value == "restricted"
    if SYSTEM_NAMESPACE_KEYS.fullmatch(key) and not (tightens or HARMLESS_NAMESPACE_KEYS.fullmatch(key)):
        raise Malformed(f"{key} could undo confinement or Pod Security, so it can't be set on a namespace.")


def parse_selector(text: str) -> dict[str, str]:
    """Only `k=v,k=v`: with anything else in a namespace's annotation, no pod can be created there."""
    selector: dict[str, str] = {}
    for term in text.split(","):
        key, equals, value = map(str.strip, term.partition("="))
        if not equals or key.endswith("!"):
            raise Malformed(f"“{term.strip()[:80]}” is not of the form key=value.")
        check_label(key, value)
        if selector.setdefault(key, value) != value:
            raise Malformed(f"{key} is given two values.")
    return selector


def format_selector(selector: Labels) -> str:
    return ",".join(f"{key}={value}" for key, value in sorted(selector.items()))


def matches(selector: Labels, labels: Labels) -> bool:
    return selector.items() <= labels.items()


class Taint(NamedTuple):
    key: str
    value: str
    effect: str = "NoSchedule"

    @classmethod
    def parse(cls, text: str) -> Self:
        """As kubectl writes it: `key=value:Effect`, or `key:Effect`."""
        label, _, effect = text.strip().rpartition(":")
        if effect not in EFFECTS:
            raise Malformed(f"“{text[:80]}” must end in :NoSchedule, :PreferNoSchedule or :NoExecute.")
        key, _, value = label.partition("=")
        check_label(key, value)
        return cls(key, value, effect)

    @classmethod
    def of(cls, entry: Mapping[str, Any]) -> Self:
        """From an entry of a Node's taints."""
        return cls(entry["key"], entry.get("value", ""), entry["effect"])

    def __str__(self) -> str:
        return f"{self.key}{self.value and '='}{self.value}:{self.effect}"

    def entry(self) -> dict[str, str]:
        """As the API server stores it, which is without an empty value."""
        return {field: text for field, text in self._asdict().items() if text}

    def toleration(self) -> dict[str, str]:
        return {"key": self.key, "operator": "Equal"} | self.entry()

    def tolerated_by(self, toleration: Mapping[str, object]) -> bool:
        return (
            toleration.get("key", "") in ("", self.key)
            and toleration.get("effect", "") in ("", self.effect)
            and (toleration.get("operator") == "Exists" or toleration.get("value", "") == self.value)
        )


QUANTITY = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,3})?)(m|[kMGTP]|[KMGTP]i)?")
UNITS: dict[str, Decimal] = {
    "": Decimal(1),
    "m": Decimal("0.001"),
    **{unit: Decimal(1000) ** power for power, unit in enumerate("kMGTP", start=1)},
    **{f"{unit}i": Decimal(1024) ** power for power, unit in enumerate("KMGTP", start=1)},
}
QUOTA_NAMES = re.compile(
    r"((requests|limits)\.)?(cpu|memory|ephemeral-storage)|requests\.storage|(requests\.)?hugepages-.+|.+/.+"
    r"|pods|services(\.nodeports|\.loadbalancers)?|secrets|configmaps|persistentvolumeclaims"
)


def quantity(text: str) -> Decimal | None:
    """The amount that `500m` or `128Gi` stands for."""
    match = QUANTITY.fullmatch(text)
    return Decimal(match[1]) * UNITS[match[2] or ""] if match else None


def check_quota(key: str, value: str) -> None:
    check_key(key)
    if not QUOTA_NAMES.fullmatch(key):
        raise Malformed(f"A quota can't limit {key}. Try requests.cpu, limits.memory or pods.")
    amount = quantity(value)
    if amount is None or amount % (Decimal("0.001") if key.endswith("cpu") else 1):
        raise Malformed(f"“{value[:80]}” is not an amount of {key}. Examples: 10, 500m or 64Gi.")


def check_namespace_label(key: str, value: str) -> None:
    check_label(key, value)
    check_namespace_key(key, value)


def check_name(name: str) -> None:
    """Check the name of a Node, or of most other objects."""
    if len(name) > 253 or not all(map(DNS_LABEL.fullmatch, name.split("."))):
        raise Malformed(
            f"“{name[:80]}” is not a Kubernetes name: use lower-case letters, digits, “-” and “.”."
        )


def foreign_taint(text: str) -> Taint:
    taint = Taint.parse(text)
    if taint.key in (POOL, CLOSED):
        raise Malformed(f"{taint.key} is Tenantry's own, and keeps pools apart.")
    return taint


def node_taint(text: str) -> Taint:
    taint = Taint.parse(text)
    check_node_label(taint.key, taint.value)
    return taint
