"""The errors that actions raise. Pages, the API and commands each show them in their own way."""

from collections.abc import Iterator

from rest_framework.exceptions import APIException, PermissionDenied, ValidationError

__all__ = ["Conflict", "Forbidden", "Invalid", "explain"]

Invalid = ValidationError
Forbidden = PermissionDenied


class Conflict(APIException):
    """The input is valid, but the current state does not allow the action."""

    status_code = 409


def explain(error: APIException) -> str:
    """One line for each message, led by the path to its field."""
    return "\n".join(_lines(error.detail, ()))


def _lines(detail: object, path: tuple[str, ...]) -> Iterator[str]:
    if isinstance(detail, dict):
        for field, inner in detail.items():
            yield from _lines(inner, path if field == "non_field_errors" else (*path, str(field)))
    elif isinstance(detail, list):
        for inner in detail:
            yield from _lines(inner, path)
    else:
        yield f"{'.'.join(path)}: {detail}" if path else str(detail)
