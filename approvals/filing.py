"""Arguments and file reading for commands that file requests. No Django, so `apply --url` can use it."""

import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from core import yamlio

MOST_BYTES = 64 * 2**20


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", help="a path, or - for standard input")
    parser.add_argument("--reason", default="")
    parser.add_argument("--dry-run", action="store_true", help="print the plan and store nothing")
    parser.add_argument("--approve", action="store_true", help="approve it at once, as an admin")
    parser.add_argument(
        "--confirm", default="", metavar="NAME", help="the name that a dangerous plan asks for"
    )
    parser.add_argument("--wait", action="store_true", help="return when it is live; exit 1 if it fails")
    parser.add_argument("--timeout", type=float, default=600, metavar="SECONDS", help="the longest wait")


def read(path: str) -> bytes:
    """Raises ValueError."""
    try:
        with sys.stdin.buffer if path == "-" else Path(path).open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise ValueError(f"Can't read {path}: {error.strerror}.") from error
    if len(data) > MOST_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MOST_BYTES >> 20} MiB.")
    return data


def specs_in(data: bytes) -> list[Any]:
    """Each YAML document is a spec or a list of specs. Scalars stay text, to preserve 1.10 and 0302."""
    documents = filter(None, yamlio.load_all(data, text_scalars=True))
    return [
        spec for document in documents for spec in (document if isinstance(document, list) else [document])
    ]
