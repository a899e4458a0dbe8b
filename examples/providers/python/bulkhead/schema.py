"""Blocks of typed attributes, and their way to and from the contract's JSON."""

import copy
import dataclasses
import inspect
from types import NoneType, UnionType
from typing import Any, Literal, NewType, TypedDict, Union, Unpack, dataclass_transform, get_args, get_origin
from typing import get_type_hints as hints

Secret = NewType("Secret", str)
"""An attribute of the provider that stays in the host. Its value only names it."""

PRIMITIVES: dict[Any, str] = {str: "string", Secret: "string", bool: "bool", int: "number", float: "number"}
COLLECTIONS: dict[Any, str] = {list: "list", set: "set", dict: "map"}


class Keys(TypedDict, total=False):
    """The keys of an attribute in the schema that its type does not settle."""

    presence: Literal["optional_computed", "computed"]
    replace: bool
    stable: bool
    sensitive: bool
    write_only: bool
    env: list[str]
    equivalence: Literal["json", "ignore_case"]
    echoes: list[str]
    quotes: list[str]
    one_of: list[Any]
    min: float
    max: float
    pattern: str
    deprecated: str


def attribute(description: str, *, default: Any = dataclasses.MISSING, **keys: Unpack[Keys]) -> Any:
    """An attribute that the user sets. Without a default, which may be None, it is required."""
    entry: dict[str, Any] = {"description": description, **keys}
    if default is dataclasses.MISSING:
        return dataclasses.field(metadata={"presence": "required", **entry})
    if default is not None:
        entry["default"] = encode(default)
    return dataclasses.field(default_factory=lambda: copy.deepcopy(default), metadata=entry)


def computed(description: str, **keys: Unpack[Keys]) -> Any:
    """An attribute that only the provider sets. It is None while it is unknown."""
    return dataclasses.field(default=None, metadata={"description": description, "presence": "computed", **keys})


@dataclass_transform(kw_only_default=True, field_specifiers=(attribute,))
class Block:
    """Makes a subclass a dataclass of attributes. Its docstring is its description."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # Otherwise `dataclass` would make up a docstring from the signature.
        cls.__doc__ = cls.__doc__ or " "
        dataclasses.dataclass(cls, kw_only=True)


def fields(block: Any) -> tuple[dataclasses.Field[Any], ...]:
    return dataclasses.fields(block)


def describe(block: type[Block]) -> dict[str, Any]:
    types = hints(block)
    attributes = {field.name: {**shape(types[field.name]), **field.metadata} for field in fields(block)}
    return {"description": inspect.cleandoc(block.__doc__ or "").strip(), "attributes": attributes}


def shape(hint: Any) -> dict[str, Any]:
    """What an attribute's annotation says about it."""
    hint = not_none(hint)
    nesting = COLLECTIONS.get(get_origin(hint))
    inner = get_args(hint)[-1] if nesting else hint
    if isinstance(inner, type) and issubclass(inner, Block):
        if nesting == "set" or any(field.metadata.get("write_only") for field in fields(inner)):
            raise TypeError(f"{inner.__name__} is nested, so it cannot be in a set or have write-only attributes")
        return {"nested": {"nesting": nesting or "single", "is_block": False, "block": describe(inner)}}
    entry: dict[str, Any] = {"type": type_json(hint)}
    if inner is int:
        entry |= {"elements": {"integer": True}} if nesting else {"integer": True}
    return entry | ({"secret": True} if has_secret(hint) else {})


def type_json(hint: Any) -> Any:
    if get_origin(hint) in COLLECTIONS:
        return [COLLECTIONS[get_origin(hint)], type_json(get_args(hint)[-1])]
    if hint not in PRIMITIVES:
        raise TypeError(f"an attribute cannot have the type {hint}")
    return PRIMITIVES[hint]


def has_secret(hint: Any) -> bool:
    return hint is Secret or any(map(has_secret, get_args(hint)))


def not_none(hint: Any) -> Any:
    others = [member for member in get_args(hint) if member is not NoneType]
    return others[0] if get_origin(hint) in (Union, UnionType) and len(others) == 1 else hint


def decode(hint: Any, data: Any) -> Any:
    hint = not_none(hint)
    if data is None or hint in PRIMITIVES:
        return data
    if get_origin(hint) is dict:
        return {key: decode(get_args(hint)[1], item) for key, item in data.items()}
    if get_origin(hint) in COLLECTIONS:
        return get_origin(hint)(decode(get_args(hint)[0], item) for item in data)
    types = hints(hint)
    return hint(**{field.name: decode(types[field.name], data.get(field.name)) for field in fields(hint)})


def encode(value: Any) -> Any:
    if isinstance(value, Block):
        return {field.name: encode(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, dict):
        return {key: encode(item) for key, item in value.items()}
    return [encode(item) for item in value] if isinstance(value, list | set) else value
