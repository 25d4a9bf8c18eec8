"""Migration operations for specs, which are stored as JSON. CONTRIBUTING.md shows how to use them."""

from approvals.spec_migrations.operations import (
    AddSpecField,
    AlterSpecField,
    CreateSpec,
    RemoveSpecField,
    RenameSpecField,
)

__all__ = ["AddSpecField", "AlterSpecField", "CreateSpec", "RemoveSpecField", "RenameSpecField"]
