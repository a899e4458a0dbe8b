"""The {{name}} provider. The docstrings and descriptions become its reference."""

from typing import Self

from bulkhead import Block, Context, Error, Provider, Resource, attribute, computed


class Settings(Block):
    """Keeps notes as text files."""

    folder: str = attribute("The folder that holds the notes.")

    def path(self, name: str) -> str:
        return f"{self.folder}/{name}.txt"


class Note(Resource[Settings]):
    """A note. Import one by its name."""

    options = {"announces_create": True}

    name: str = attribute("The file's name, without `.txt`.", replace=True, pattern="^[a-z0-9_-]+$")
    text: str = attribute("What it says.")
    id: str | None = computed("The same as `name`.", stable=True)
    size: int | None = computed("The length of the text in bytes.")

    def create(self, cx: Context[Settings]) -> None:
        with cx.lock(self.name):
            if self.read(cx) is not None:
                hint = "import it, or choose another name"
                raise Error("there is a note with this name already", attribute="name", hint=hint)
            self.id = self.name
            # If this call is interrupted from here on, the next run knows which note to look for.
            cx.checkpoint("intended", self)
            self.write(cx)

    def read(self, cx: Context[Settings]) -> Self | None:
        return self.find(cx, self.name)

    def update(self, cx: Context[Settings], prior: Self) -> None:
        self.write(cx)

    def delete(self, cx: Context[Settings]) -> None:
        cx.remove_file(cx.settings.path(self.name))

    @classmethod
    def find(cls, cx: Context[Settings], id: str) -> Self | None:
        contents = cx.read_file(cx.settings.path(id))
        if contents is None:
            return None
        return cls(name=id, text=contents.decode(errors="replace"), id=id, size=len(contents))

    def write(self, cx: Context[Settings]) -> None:
        contents = self.text.encode()
        cx.write_file(cx.settings.path(self.name), contents)
        self.size = len(contents)


provider = Provider(
    name="{{name}}",
    version="0.1.0",
    settings=Settings,
    resources={"{{name}}_note": Note},
)
