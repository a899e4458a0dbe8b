"""What a provider in Python is written with. Nothing here needs WebAssembly, so tests can import it."""

from .context import Context, Error, HostError, Response, Stage
from .provider import DataSource, Provider, Resource
from .schema import Block, Secret, attribute, computed

__all__ = [
    "Block",
    "Context",
    "DataSource",
    "Error",
    "HostError",
    "Provider",
    "Resource",
    "Response",
    "Secret",
    "Stage",
    "attribute",
    "computed",
]
