"""Extension points. An app adds its parts to them in the `ready()` of its apps.py, and nowhere else."""

from collections.abc import Callable
from typing import Concatenate, ParamSpec, Protocol, TypeVar


class Named(Protocol):
    name: str


Part = TypeVar("Part", bound=Named)
Interface = TypeVar("Interface")
Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class Registry(dict[str, Part]):
    """Registered objects of one type, by name."""

    def __init__(self) -> None:
        self.clashes: list[Part] = []  # a system check reports them

    def add(self, *parts: Part) -> None:
        self.clashes += [part for part in parts if self.setdefault(part.name, part) is not part]

    def __missing__(self, name: str) -> Part:
        raise KeyError(f"No app has added {name} in the ready() of its apps.py.")


class Hooks(list[object]):
    """Objects through which a lower package calls the apps above it.

    The lower package declares an interface, such as `EngineHooks`. An app overrides the methods it needs.
    """

    def add(self, *parts: object) -> None:
        self.extend(parts)

    def of(
        self, method: Callable[Concatenate[Interface, Parameters], Result]
    ) -> list[Callable[Parameters, Result]]:
        """Every override of an interface's method, in the order of the apps."""
        name = method.__name__
        return [getattr(part, name) for part in self if getattr(type(part), name, method) is not method]


hooks = Hooks()
