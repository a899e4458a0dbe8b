"""The component's entry: the contract's exports, served by `provider` of the module `provider`."""

import posixpath
import traceback
from collections.abc import Callable
from json import dumps, loads
from typing import Any

from wit_world import exports
from wit_world.exports import resources
from wit_world.imports import bulkhead_types as types
from wit_world.imports import operation

from provider import provider

from .context import Error
from .host import Host, stored
from .provider import DataSource, Resource
from .schema import Block, decode, fields

# The component is a snapshot of this import, so a mistake in the schema fails the build.
SCHEMA = dumps(provider.schema())


def context() -> Host[Any]:
    return Host(decode(provider.settings, loads(operation.provider_config().json)))


def load(type_name: str, held: types.Object, config: types.Value | None = None) -> Resource[Any]:
    """Only the configuration has the write-only attributes."""
    kind, data = provider.resources[type_name], loads(held.value.json)
    if config is not None:
        given = loads(config.json)
        data |= {field.name: given.get(field.name) for field in fields(kind) if field.metadata.get("write_only")}
    resource: Resource[Any] = decode(kind, data)
    return resource


def outcome(act: Callable[[], Block | None]) -> resources.Outcome:
    """After a failure the state is unknown, so the host goes by the last checkpoint."""
    try:
        found = act()
        state = resources.State_Gone() if found is None else resources.State_Present(stored(found))
        return resources.Outcome(state, [])
    except Error as raised:
        error = raised
    except Exception as bug:
        # The usual formatting imports modules late, which a component cannot.
        frames = ((frame.f_code, line) for frame, line in traceback.walk_tb(bug.__traceback__))
        trace = "\n".join(f"{posixpath.basename(code.co_filename)}:{line} in {code.co_name}" for code, line in frames)
        error = Error(f"{type(bug).__name__}: {bug}", detail=trace, hint="this is a bug in the provider")
    path = error.attribute and f"/{error.attribute}"
    diagnostic = types.Diagnostic(types.Severity.ERROR, error.summary, error.detail, path, error.hint)
    return resources.Outcome(resources.State_Unknown(), [diagnostic])


class Resources(exports.Resources):
    def describe(self) -> str:
        return SCHEMA

    def validate(self, block: resources.Block, config: types.Value) -> list[types.Diagnostic]:
        return []

    def plan(
        self, type_name: str, config: types.Value, prior: types.Object | None, proposed: types.Object
    ) -> resources.Planned:
        return resources.Planned(proposed, [], [])

    def create(self, type_name: str, config: types.Value, planned: types.Object) -> resources.Outcome:
        def act() -> Block:
            resource = load(type_name, planned, config)
            resource.create(context())
            return resource

        return outcome(act)

    def read(self, type_name: str, current: types.Object) -> resources.Outcome:
        return outcome(lambda: load(type_name, current).read(context()))

    def update(
        self, type_name: str, config: types.Value, prior: types.Object, planned: types.Object
    ) -> resources.Outcome:
        def act() -> Block:
            resource = load(type_name, planned, config)
            resource.update(context(), load(type_name, prior))
            return resource

        return outcome(act)

    def delete(self, type_name: str, prior: types.Object) -> resources.Outcome:
        def act() -> None:
            load(type_name, prior).delete(context())

        return outcome(act)

    def import_(self, type_name: str, id: str) -> resources.Outcome:
        return outcome(lambda: provider.resources[type_name].find(context(), id))

    def upgrade(self, type_name: str, version: int, json: str) -> resources.Outcome:
        kind = provider.resources[type_name]
        return outcome(lambda: decode(kind, kind.upgrade(version, loads(json))))

    def read_data(self, type_name: str, config: types.Value) -> resources.Outcome:
        def act() -> Block:
            source: DataSource[Any] = decode(provider.data_sources[type_name], loads(config.json))
            source.read(context())
            return source

        return outcome(act)
