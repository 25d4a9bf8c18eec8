"""The admission policy of a cluster, and the proof that each namespace is confined."""

import time
from collections.abc import Iterator
from functools import partial

from core.fields import Given
from core.models import Record, Site
from core.wants import Fields, Want, ref
from platforms.kubernetes import fields, policy
from platforms.kubernetes.client import Client
from platforms.kubernetes.client.terms import api_path
from platforms.kubernetes.discovery import ADMISSION
from platforms.kubernetes.objects import ObjectType
from platforms.kubernetes.policy import Confinement
from platforms.kubernetes.proof import Verdict, prove
from platforms.kubernetes.syntax import Taint
from platforms.kubernetes.target import ClusterSpec
from sync import rendering
from sync.hooks import EngineHooks
from sync.models import Resource, Status, Target
from sync.types import Observed, ResourceType, Session, Sort

FRESH_FOR = 60.0  # seconds
RENEWALS_A_PASS = 20


class Policy(ObjectType):
    name = kind = "ValidatingAdmissionPolicy"
    api_version, plural = ADMISSION, "validatingadmissionpolicies"

    def same(self, name: str, wanted: Given, found: Given) -> bool:
        return fields.contains(found, wanted)


class Binding(Policy):
    name = kind = "ValidatingAdmissionPolicyBinding"
    plural = "validatingadmissionpolicybindings"


def is_guarded(target: Target) -> bool:
    return ClusterSpec.of(target).admission_policy != "none" and target.fact("admission_policies", False)


def binding_ref(target: Target, installation: str) -> str:
    return ref(target.pk, Binding.name, _name(installation))


def _name(installation: str) -> str:
    return f"tenantry-{installation}"


def lacks_policy(target: Target) -> bool:
    return is_guarded(target) and not target.resources.filter(type=Policy.name).exists()


def render(target: Target) -> Iterator[Want]:
    """The policy is created with the first namespace and kept, as namespaces outlive their pools."""
    if not is_guarded(target):
        return
    everywhere = ClusterSpec.of(target).admission_policy == "cluster"
    if not everywhere and lacks_policy(target) and not _has_namespaces(target):
        return
    installation = Site.get().installation
    name = _name(installation)
    rules = Want(target.pk, Policy.name, name, {"spec": policy.policy_spec()})
    yield rules
    exempt = ["kube-system", *ClusterSpec.of(target).exempt_namespaces] if everywhere else None
    binding = policy.binding_spec(name, installation, all_but=exempt)
    yield Want(target.pk, Binding.name, name, {"spec": binding}, [rules.ref])


def _has_namespaces(target: Target) -> bool:
    specs = target.pools.filter(started=True, removed=False).values_list("spec", flat=True)
    in_pools = any(spec.get("namespaces") or spec.get("other_namespaces") for spec in specs)
    return in_pools or target.used_by.filter(kind="namespace", removed=False).exists()


class StartedBookings(EngineHooks):
    def follow_up(self) -> None:
        """Render missing policies: a booking starts without a request, so no plan has added one."""
        unproven = Resource.objects.filter(status=Status.WAITING, type=Confined.name).values("target")
        rendering.render(
            [target.pk for target in Target.objects.filter(pk__in=unproven) if lacks_policy(target)]
        )


def proof_fields(confinement: Confinement, *, guarded: bool) -> Fields:
    return {
        "selector": confinement.selector,
        "taints": list(map(str, confinement.taints)),
        "guarded": guarded,
    }


def confinement_of(wanted: Fields) -> Confinement:
    return Confinement(wanted["selector"], list(map(Taint.parse, wanted["taints"])))


def passed(record: Record) -> set[str]:
    """The record's namespaces that have passed the confinement proof at least once."""
    proofs = Resource.objects.filter(contributions__record=record, type=Confined.name, facts__passed=True)
    return set(proofs.values_list("key", flat=True))


class Confined(ResourceType[Client]):
    """The key is a namespace, and the facts are its latest `Proof`."""

    name = "confinement"
    sort = Sort.PROOF
    timeout_seconds = 120.0

    def __init__(self) -> None:
        self.proven_at: dict[str, float] = {}

    def read(self, session: Session[Client], resources: list[Resource]) -> dict[str, Observed]:
        # A proof takes seven API calls, so each pass repeats only the oldest of those that passed.
        holding = sorted((r for r in resources if r.status == Status.LIVE), key=self._age, reverse=True)
        stale = [resource for resource in holding[:RENEWALS_A_PASS] if self._age(resource) > FRESH_FOR]
        found = {resource.key: Observed(facts=resource.facts) for resource in holding}
        for resource in [*stale, *(resource for resource in resources if resource.key not in found)]:
            if resource.wanted:
                found[resource.key] = self._prove(session, resource, resource.wanted)
        return found

    def _age(self, resource: Resource) -> float:
        return time.monotonic() - self.proven_at.get(resource.ref, -FRESH_FOR)

    def _prove(self, session: Session[Client], resource: Resource, wanted: Fields) -> Observed:
        dry_run = partial(session.client.create, api_path("v1", "pods", resource.key), dry_run=True)
        proof = prove(dry_run, confinement_of(wanted))
        self.proven_at[resource.ref] = time.monotonic()
        was_live = resource.status == Status.LIVE
        if proof.verdict is Verdict.NOT_ENFORCED:
            # Without the policy, the best a cluster can do is keep ordinary pods in the pool.
            fit = proof.selected and not wanted["guarded"]
        else:
            fit = proof.verdict is not Verdict.UNKNOWN or was_live  # e.g. the quota is full
        facts = proof._asdict() | {"plugins": list(proof.plugins)}
        seen = Observed(facts=facts | {"passed": fit or (resource.facts or {}).get("passed", False)})
        if fit:
            return seen
        reason = f"Confinement of {resource.key} is {proof.verdict.replace('-', ' ')}. {proof.reason}"
        if proof.verdict is Verdict.UNKNOWN:
            seen.waiting = reason
        elif not wanted["guarded"]:
            seen.failure = f"{reason} It needs PodNodeSelector, or our admission policy (Kubernetes 1.30)."
        elif was_live or resource.status == Status.FAILED:
            seen.failure = reason
        else:
            seen.waiting = f"Waiting for the admission policy to take effect in {resource.key}."
        return seen
