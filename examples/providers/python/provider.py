"""Single items of Nomad variables, so that several owners can share one variable."""

import re
from collections.abc import Callable
from typing import Any, Self
from urllib.parse import quote

from bulkhead import Block, Context, DataSource, Error, Provider, Resource, Response, Secret, attribute, computed

PATH = "^[A-Za-z0-9_~-]+(/[A-Za-z0-9_~-]+)*$"
TRIES = 5


class Settings(Block):
    """Manages single items of Nomad variables."""

    address: str = attribute("Where Nomad's API is.", env=["NOMAD_ADDR"])
    token: Secret | None = attribute("An ACL token.", default=None, env=["NOMAD_TOKEN"])


Cx = Context[Settings]
Items = dict[str, str]


def call(cx: Cx, method: str, path: str, query: str = "", json: Any = None) -> Response:
    url = f"{cx.settings.address.rstrip('/')}/v1/var/{quote(path)}{query}"
    return cx.request(method, url, json=json, bearer=cx.settings.token)


def fetch(cx: Cx, path: str) -> tuple[Items, int]:
    """A variable's items and its index. One that does not exist has none, and the index 0."""
    response = call(cx, "GET", path)
    # Any other 404 may come from a proxy, and must not make the item count as gone.
    if response.status == 404 and b"variable not found" in response.body:
        return {}, 0
    variable = response.success().json()
    return variable["Items"], variable["ModifyIndex"]


def edit(cx: Cx, path: str, change: Callable[[Items], Items]) -> None:
    """Nomad takes only whole variables. The lock orders our own writes, and the index catches other people's."""
    with cx.lock(path):
        for _ in range(TRIES):
            before, index = fetch(cx, path)
            after = change(before)
            if after == before:
                return
            # A variable cannot be empty.
            method, body = ("PUT", {"Items": after}) if after else ("DELETE", None)
            response = call(cx, method, path, f"?cas={index}", body)
            if response.status != 409:
                response.success()
                return
    raise Error(f"someone else changed the variable {TRIES} times in a row", attribute="path")


class Item(Resource[Settings]):
    """One item of a variable, which exists for as long as it has any. Import it as `PATH:KEY`."""

    options = {"announces_create": True}

    path: str = attribute("The variable's path.", replace=True, pattern=PATH)
    key: str = attribute("The item's name.", replace=True, min=1)
    value: str = attribute("Its text.", sensitive=True)
    id: str | None = computed("`PATH:KEY`.", stable=True)

    def create(self, cx: Cx) -> None:
        self.id = f"{self.path}:{self.key}"

        def add(items: Items) -> Items:
            if self.key in items:
                raise Error("the variable has this item already", attribute="key", hint=f"import {self.id}")
            cx.checkpoint("intended", self)
            return items | {self.key: self.value}

        edit(cx, self.path, add)

    def read(self, cx: Cx) -> Self | None:
        return self.find(cx, f"{self.path}:{self.key}")

    def update(self, cx: Cx, prior: Self) -> None:
        edit(cx, self.path, lambda items: items | {self.key: self.value})

    def delete(self, cx: Cx) -> None:
        edit(cx, self.path, lambda items: {key: value for key, value in items.items() if key != self.key})

    @classmethod
    def find(cls, cx: Cx, id: str) -> Self | None:
        path, _, key = id.partition(":")
        if not key or not re.fullmatch(PATH, path):
            raise Error(f"{id!r} is not the id of an item", hint="write it as PATH:KEY")
        value = fetch(cx, path)[0].get(key)
        return None if value is None else cls(path=path, key=key, value=value, id=id)


class Keys(DataSource[Settings]):
    """The names of a variable's items."""

    path: str = attribute("The variable's path.", pattern=PATH)
    keys: set[str] | None = computed("The names. A variable that does not exist has none.")

    def read(self, cx: Cx) -> None:
        self.keys = set(fetch(cx, self.path)[0])


provider = Provider(
    name="nomadvars",
    version="0.1.0",
    settings=Settings,
    resources={"nomadvars_item": Item},
    data_sources={"nomadvars_keys": Keys},
)
