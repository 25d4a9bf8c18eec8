"""How many approvals a request needs, and from whom."""

from collections import defaultdict
from collections.abc import Collection

from django.db.models import Q, QuerySet

from approvals.models import Request
from approvals.shapes import Demand, Policy
from approvals.specs import RuleSpec
from core.changes import Change, Size
from core.models import CONSOLE, Record, User
from core.text import counted
from sync.models import Target
from sync.rendering import RenderDiff

DEFAULT = RuleSpec.of({"approvals": 1})


def requirement(changes: list[Change], rendered: RenderDiff, *, destroys: bool) -> Policy:
    """The approvals that these changes need. If none, the request is approved when it is filed."""
    rules, size, targets = _rules(changes), _size(changes), _targets(changes, rendered)
    fitting = (
        next((rule for rule in rules if _fits(rule, c, size, targets[c.kind, c.key])), DEFAULT)
        for c in changes
    )
    applied = list({rule.name: rule for rule in fitting}.values())
    demands = [_demand(rule) for rule in applied if rule.approvals]
    if overruled := "" if demands else _needs_person(changes, destroys):
        demands = [{"approvals": 1}]
    return {
        "rule": ", ".join(sorted(rule.name for rule in applied if rule.name)),
        "approvals": max((demand["approvals"] for demand in demands), default=0),
        "demands": demands,
        "overruled": overruled,
        "admin_only": next((change.needs_admin for change in changes if change.needs_admin), ""),
    }


def _demand(rule: RuleSpec) -> Demand:
    demand = Demand(approvals=rule.approvals)
    if rule.groups:
        demand["groups"] = rule.groups
    if rule.people:
        demand["people"] = rule.people
    return demand


def _rules(changes: list[Change]) -> list[RuleSpec]:
    """The rules as they were before the request, so that it isn't judged by rules that it changes."""
    stored = dict(Record.objects.filter(kind="rule", removed=False).values_list("key", "spec"))
    stored |= {change.key: change.before for change in changes if change.kind == "rule"}
    return sorted(
        (RuleSpec.of(spec) for spec in stored.values() if spec),
        key=lambda rule: (
            -(rule.priority or 0),
            -rule.approvals,
            not (rule.groups or rule.people),
            rule.name,
        ),
    )


def _size(changes: list[Change]) -> Size:
    """The size of the whole request, so that splitting a pool into small ones doesn't evade a rule."""
    sizes = [change.size for change in changes]
    return Size(sum(s.nodes for s in sizes), sum(s.gpus for s in sizes), max(s.days for s in sizes))


def _targets(changes: list[Change], rendered: RenderDiff) -> dict[tuple[str, str], set[str]]:
    """By record, the target that its spec names or, where it names none, those that it writes to."""
    names, found = dict(Target.objects.values_list("pk", "name")), defaultdict(set)
    for shift in rendered.share_changes:
        found[shift.record.kind, shift.record.key].add(names.get(shift.resource.target_id, ""))
    for change in changes:
        if (
            named := change.key
            if change.kind == "target"
            else (change.after or change.before or {}).get("target")
        ):
            found[change.kind, change.key] = {named}
    return found


def _fits(rule: RuleSpec, change: Change, size: Size, targets: set[str]) -> bool:
    if change.kind == "rule" and "rule" not in rule.kinds:
        return False  # otherwise a rule that nobody can satisfy could never be fixed
    listed = targets.intersection(rule.targets)
    # A rule that needs approvals matches if any target is listed; an auto-approving rule, only if all are.
    on_target = bool(listed) and (rule.approvals > 0 or listed == targets)
    bounds = (
        (rule.at_least.nodes, size.nodes, rule.at_most.nodes),
        (rule.at_least.gpus, size.gpus, rule.at_most.gpus),
        (rule.at_least.days, size.days, rule.at_most.days),
    )
    return (
        (on_target or not rule.targets)
        and (not rule.kinds or change.kind in rule.kinds)
        and (not rule.tenants or change.tenant_name in rule.tenants)
        and all((least is None or least <= n) and (most is None or n <= most) for least, n, most in bounds)
    )


def _needs_person(changes: list[Change], destroys: bool) -> str:
    """Why these changes can't be approved automatically, or "" if they can."""
    if destroys or any(change.remove for change in changes):
        return "It is destructive."
    if any(change.kind == "rule" for change in changes):
        return "It changes the rules."
    if any(change.kind == "tenant" and change.before and change.alters("quota") for change in changes):
        return "It changes a quota."
    return next((change.needs_person for change in changes if change.needs_person), "")


def _whom(demand: Demand) -> list[str]:
    return [*demand.get("groups", ()), *demand.get("people", ())]


def _named_by(demand: Demand) -> Q:
    named = Q(groups__name__in=demand.get("groups", ())) | Q(username__in=demand.get("people", ()))
    return named if _whom(demand) else Q()


def able_to_approve(rule: RuleSpec) -> QuerySet[User]:
    return (
        User.objects.filter(_named_by(_demand(rule)), is_active=True)
        .exclude(role="")
        .exclude(username=CONSOLE)
        .distinct()
    )


def _counts(user: User, demand: Demand) -> bool:
    return not _whom(demand) or User.objects.filter(_named_by(demand), pk=user.pk).exists()


def objection(request: Request, user: User) -> str:
    """Why this person may not approve this request, if they may not."""
    needed = request.plan["policy"]
    if not user.is_approver:
        return "Only an approver or an admin may decide a request."
    if user.pk == request.requester_id and not user.is_admin:
        return "Someone else must approve your own request."
    if user.username in request.plan["editors"] and not user.is_admin:
        return "You edited this request, so someone else must approve it."
    if needed["admin_only"] and not user.is_admin:
        return needed["admin_only"]
    if needed["demands"] and not any(_counts(user, demand) for demand in needed["demands"]):
        whom = sorted({name for demand in needed["demands"] for name in _whom(demand)})
        return f"The rule {needed['rule']} needs approvers from {' or '.join(whom)}."
    return ""


def awaited(request: Request, approvers: Collection[User]) -> list[tuple[Demand, int]]:
    """The demands that these people's approvals leave open, each with how many approvals it still lacks."""
    return [
        (demand, lacks)
        for demand in request.plan["policy"]["demands"]
        if (lacks := demand["approvals"] - sum(_counts(user, demand) for user in approvers)) > 0
    ]


def satisfied(request: Request, approvers: list[User]) -> bool:
    return not awaited(request, approvers)


def still_awaited(request: Request) -> list[str]:
    """In words, whose approval a pending request waits for."""
    if request.state != Request.State.PENDING:
        return []
    given = request.approvals.filter(digest=request.plan["digest"]).select_related("approver")
    approvers = [one.approver for one in given if not objection(request, one.approver)]
    who = "admin" if request.plan["policy"]["admin_only"] else "approver"
    return [
        counted(lacks, who) + (f" from {' or '.join(_whom(demand))}" if _whom(demand) else "")
        for demand, lacks in awaited(request, approvers)
    ]
