"""One more type for the example, which uses the rest of the helper. That saves compiling a component."""

from typing import Any, Self

from bulkhead import Block, Context, Resource, attribute, computed
from provider import Settings


class Rule(Block):
    port: int = attribute("", default=80)


class Probe(Resource[Settings]):
    options = {"version": 1}

    action: str = attribute("")
    url: str = attribute("", default="")
    password: str | None = attribute("", default=None, write_only=True)
    rules: list[Rule] = attribute("", default=[])
    said: str | None = computed("")

    def create(self, cx: Context[Settings]) -> None:
        if self.action == "bug":
            self.said = str(self.rules[7])
        elif self.action == "relock":
            for _ in range(2):
                with cx.lock("one"):
                    self.said = "twice"
        elif self.action == "send":
            sent = {"password": self.password, "ports": [rule.port for rule in self.rules]}
            self.said = cx.request("POST", self.url, json=sent).success().json()["id"]

    def read(self, cx: Context[Settings]) -> Self:
        return self

    def delete(self, cx: Context[Settings]) -> None:
        pass

    @classmethod
    def upgrade(cls, version: int, stored: dict[str, Any]) -> dict[str, Any]:
        return stored | {"said": f"upgraded from {version}"}
