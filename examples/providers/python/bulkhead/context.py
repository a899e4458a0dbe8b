"""What a provider can ask of the host, and how it fails."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, Self, TypeVar

from .schema import Block, Secret

Settings = TypeVar("Settings", bound=Block)
Stage = Literal["intended", "exists", "complete"]


class Error(Exception):
    """Fails the operation with a message for the user, about `attribute` if one is named."""

    def __init__(
        self, summary: str, *, attribute: str | None = None, detail: str | None = None, hint: str | None = None
    ) -> None:
        super().__init__(summary)
        self.summary, self.attribute, self.detail, self.hint = summary, attribute, detail, hint


class HostError(Error):
    """The host could not do what was asked. `code` is such as `denied`, `timeout` or `io`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass
class Response:
    """What a server answered, whatever the status. The names of headers are in lower case."""

    status: int
    body: bytes = b""
    headers: Mapping[str, str] = field(default_factory=dict)

    def success(self) -> Self:
        """Fails, quoting the server, unless the status is 2xx."""
        if self.status // 100 != 2:
            raise Error(f"the server answered {self.status}", detail=self.body.decode(errors="replace") or None)
        return self

    def json(self) -> Any:
        try:
            return json.loads(self.body)
        except ValueError as error:
            raise Error(f"the server's answer is not JSON: {error}") from error


class Context(ABC, Generic[Settings]):
    """One call's way to the host. Whatever the host refuses raises `HostError`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        """The `provider` block."""

    @abstractmethod
    def request(
        self,
        method: str,
        url: str,
        *,
        json: Any = None,
        body: bytes = b"",
        headers: Mapping[str, str] | None = None,
        bearer: Secret | None = None,
        secret_headers: Mapping[str, Secret] | None = None,
        idempotent: bool = False,
    ) -> Response:
        """Sends a request. The host fills in the secrets, and retries what is `idempotent` or only reads."""

    @abstractmethod
    def lock(self, name: str, *, shared: bool = False) -> AbstractContextManager[object]:
        """Waits for a lock among this provider's calls, which a `with` block then releases."""

    @abstractmethod
    def checkpoint(self, stage: Stage, resource: Block) -> None:
        """Records how far a write has come, in case it never ends."""

    @abstractmethod
    def idempotency_token(self) -> str:
        """A token that is the same if the host repeats this call."""

    @abstractmethod
    def progress(self, line: str) -> None:
        """Says what a slow call is doing."""

    @abstractmethod
    def read_file(self, path: str) -> bytes | None:
        """A file's contents, or None if it does not exist."""

    @abstractmethod
    def write_file(self, path: str, contents: bytes, mode: int = 0o666) -> None:
        """Writes a file, and makes the directories that lead to it."""

    @abstractmethod
    def remove_file(self, path: str) -> None:
        """Removes a file, if it exists."""
