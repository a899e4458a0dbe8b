"""The context that a component has, over the bindings that componentize-py makes from the WIT."""

import posixpath
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from json import dumps
from typing import Any

from componentize_py_types import Err
from wit_world.imports import bulkhead_types as types
from wit_world.imports import files, http, lock, operation

from .context import Context, HostError, Response, Settings, Stage
from .schema import Block, Secret, encode


def stored(block: Block) -> types.Object:
    return types.Object(types.Value(dumps(encode(block), allow_nan=False), []), b"")


@contextmanager
def host_call(*, unless_missing: bool = False) -> Iterator[None]:
    try:
        yield
    except Err as failure:
        # A request's error is wrapped once more, in whether it was sent.
        error = failure.value if isinstance(failure.value, types.Error) else failure.value.value
        if not (unless_missing and error.code == "not-found"):
            raise HostError(error.code, error.message) from None


class Host(Context[Settings]):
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
        request = http.Request(method, url)
        plain = {name.lower(): value for name, value in (headers or {}).items()}
        if json is not None:
            body = dumps(json).encode()
            plain.setdefault("content-type", "application/json")
        for name, value in plain.items():
            request.header(name, value)
        for name, secret in (secret_headers or {}).items():
            request.secret_header(name, secret)
        if bearer is not None:
            request.bearer(bearer)
        if idempotent:
            request.idempotent()
        with host_call():
            response = http.send(request, body)
        return Response(response.status, response.body, dict(response.headers))

    def lock(self, name: str, *, shared: bool = False) -> AbstractContextManager[object]:
        with host_call():
            return lock.acquire(name, lock.Mode.SHARED if shared else lock.Mode.EXCLUSIVE)

    def checkpoint(self, stage: Stage, resource: Block) -> None:
        operation.checkpoint(operation.Stage[stage.upper()], stored(resource))

    def idempotency_token(self) -> str:
        return operation.idempotency_token()

    def progress(self, line: str) -> None:
        operation.progress(line)

    def read_file(self, path: str) -> bytes | None:
        with host_call(unless_missing=True):
            return files.read(path)
        return None

    def write_file(self, path: str, contents: bytes, mode: int = 0o666) -> None:
        with host_call():
            files.create_directories(posixpath.dirname(path) or ".", 0o777)
            files.write(path, contents, mode)

    def remove_file(self, path: str) -> None:
        with host_call(unless_missing=True):
            files.remove(path)
