from core.models import Event, Record, User


def log(
    action: str,
    subject: object = "",
    message: str = "",
    *,
    actor: User | None,
    tenant_id: int | None = None,
    request_id: int | None = None,
    **detail: object,
) -> Event:
    """Add to the audit trail. Call it inside the transaction that makes the change."""
    return Event.objects.create(
        actor=actor.username if actor else "",
        action=action,
        subject=str(subject)[:240],
        message=message,
        detail=detail,
        tenant_id=subject.tenant_id if isinstance(subject, Record) else tenant_id,
        request_id=request_id,
    )
