"""Resources, data sources, and the provider that has them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Self

from .context import Context, Error, Settings
from .schema import Block, describe


class Resource(Block, ABC, Generic[Settings]):
    """A type of object. An instance is one object, as it is planned or stored."""

    options: ClassVar[Mapping[str, Any]] = {}
    """More keys of the type in the schema, such as `announces_create`, `timeouts` and `version`."""

    @abstractmethod
    def create(self, cx: Context[Settings]) -> None:
        """Creates the object, and sets its computed attributes."""

    @abstractmethod
    def read(self, cx: Context[Settings]) -> Self | None:
        """The object as it is now, or None if it is definitely gone."""

    def update(self, cx: Context[Settings], prior: Self) -> None:
        """Changes the object from `prior`, and sets its computed attributes."""
        raise Error(f"{type(self).__name__} has no `update`", hint="add one, or mark every attribute `replace`")

    @abstractmethod
    def delete(self, cx: Context[Settings]) -> None:
        """Deletes the object. One that is gone already is no error."""

    @classmethod
    def find(cls, cx: Context[Settings], id: str) -> Self | None:
        """The object with this id. Only a type that overrides this can be imported."""
        raise NotImplementedError

    @classmethod
    def upgrade(cls, version: int, stored: dict[str, Any]) -> dict[str, Any]:
        """Rewrites the attributes that an older `version` of the type stored."""
        raise NotImplementedError


class DataSource(Block, ABC, Generic[Settings]):
    """A type of `data` block."""

    @abstractmethod
    def read(self, cx: Context[Settings]) -> None:
        """Sets the computed attributes."""


@dataclass(kw_only=True)
class Provider(Generic[Settings]):
    """A provider. Each of its types goes by its whole name, such as `acme_queue`."""

    name: str
    version: str
    settings: type[Settings]
    resources: Mapping[str, type[Resource[Settings]]]
    data_sources: Mapping[str, type[DataSource[Settings]]] = field(default_factory=dict)

    def schema(self) -> dict[str, Any]:
        resources = {
            name: {"block": describe(kind), "implements": hooks(kind), **kind.options}
            for name, kind in self.resources.items()
        }
        return {
            "format": 1,
            "name": self.name,
            "version": self.version,
            "provider": describe(self.settings),
            "resources": resources,
            "data_sources": {name: {"block": describe(kind)} for name, kind in self.data_sources.items()},
        }


def hooks(kind: type[Resource[Any]]) -> list[str]:
    own = {name for base in kind.__mro__ if base is not Resource for name in vars(base)}
    return [hook for hook, method in (("import", "find"), ("upgrade", "upgrade")) if method in own]
