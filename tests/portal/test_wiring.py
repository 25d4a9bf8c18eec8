"""The system check names each slip in what an app adds."""

import pytest

from core.api import ListingEndpoint, endpoints
from core.pages import panel, ui
from core.registry import hooks
from nodes.platforms import Platform
from nodes.specs import PoolSpec
from portal import wiring
from sync.hooks import EngineHooks
from sync.types import ResourceType, resource_types, target_types


def faults():
    return [error.msg for error in wiring.check()]


@pytest.fixture
def add():
    """Adds a part to a list until the test ends."""
    added = []

    def add(parts, part):
        parts.append(part)
        added.append((parts, part))

    yield add
    for parts, part in added:
        parts.remove(part)


def test_our_own_apps_pass():
    assert faults() == []


def test_two_parts_with_one_name_are_both_named(monkeypatch):
    class Second(ResourceType):
        name = "step"

    first = resource_types["step"]
    monkeypatch.setattr(resource_types, "clashes", [])
    resource_types.add(Second())
    [fault] = faults()
    assert "Second and sync.steps." in fault
    assert resource_types["step"] is first


def test_a_misspelt_admin_only_field_is_named(monkeypatch):
    class Misspelt(PoolSpec):
        admin_only = {"cuont"}

    class Careless(Platform):
        name, pool_spec = "careless", Misspelt

    monkeypatch.setitem(target_types, "careless", Careless())
    assert faults() == ["Misspelt has no field cuont, which is listed as admin-only or fixed."]


def test_a_misspelt_hook_is_named(add):
    class Misspelt(EngineHooks):
        def tock(self):
            pass

    add(hooks, Misspelt())
    assert faults() == [f"{__name__}.Misspelt.tock overrides no hook."]


def test_an_unknown_list_and_an_unknown_place_are_named(add):
    class Lost(ListingEndpoint):
        lists = ("ponds",)

    add(endpoints, Lost)
    add(ui.panels, panel("card.html", "pond")(lambda record, user: {}))
    assert faults() == [
        "Lost is for the list ponds, which does not exist.",
        "A panel or a button is for the place pond, which does not exist.",
        "A panel names the template card.html, which does not exist.",
    ]


def test_a_misspelt_method_a_long_name_and_a_class_are_named(monkeypatch):
    class Careless(Platform):
        def reveiw_pool(self):
            pass

    monkeypatch.setitem(target_types, "a-name-that-is-too-long", Careless())
    monkeypatch.setitem(resource_types, "bare", ResourceType)
    assert faults() == [
        f"The name of {__name__}.Careless is longer than 16 characters.",
        f"{__name__}.Careless.reveiw_pool overrides nothing. Did you mean review_pool?",
        "Add an instance of ResourceType, not the class.",
    ]
