"""A host in memory, for unit tests. `bulkhead plugin check` tests against the real one."""

import copy
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from json import dumps
from typing import Any

from .context import Context, HostError, Response, Settings, Stage
from .schema import Block, Secret

Server = Callable[[str, str, bytes], Response]
"""Answers a method, a URL and a body."""


class FakeHost(Context[Settings]):
    def __init__(self, settings: Settings, server: Server | None = None) -> None:
        super().__init__(settings)
        self.server = server
        self.files: dict[str, bytes] = {}
        self.checkpoints: list[tuple[Stage, Block]] = []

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
        if self.server is None:
            raise HostError("denied", f"the test has no server for {url}")
        return self.server(method, url, body if json is None else dumps(json).encode())

    def lock(self, name: str, *, shared: bool = False) -> AbstractContextManager[object]:
        return nullcontext()

    def checkpoint(self, stage: Stage, resource: Block) -> None:
        self.checkpoints.append((stage, copy.deepcopy(resource)))

    def idempotency_token(self) -> str:
        return "token"

    def progress(self, line: str) -> None:
        pass

    def read_file(self, path: str) -> bytes | None:
        return self.files.get(path)

    def write_file(self, path: str, contents: bytes, mode: int = 0o666) -> None:
        self.files[path] = contents

    def remove_file(self, path: str) -> None:
        self.files.pop(path, None)
