import unittest

from bulkhead import Error
from bulkhead.testing import FakeHost
from provider import Note, Settings


class NoteTest(unittest.TestCase):
    def setUp(self) -> None:
        self.host = FakeHost(Settings(folder="notes"))

    def test_a_note_is_written_changed_and_deleted(self) -> None:
        note = Note(name="todo", text="milk")
        note.create(self.host)
        self.assertEqual(self.host.files, {"notes/todo.txt": b"milk"})

        changed = Note(name="todo", text="bread", id=note.id)
        changed.update(self.host, note)
        self.assertEqual((changed.size, note.read(self.host)), (5, changed))

        changed.delete(self.host)
        self.assertIsNone(changed.read(self.host))

    def test_another_persons_note_is_not_overwritten(self) -> None:
        self.host.files["notes/todo.txt"] = b"theirs"
        with self.assertRaisesRegex(Error, "already"):
            Note(name="todo", text="mine").create(self.host)
        self.assertEqual((self.host.files["notes/todo.txt"], self.host.checkpoints), (b"theirs", []))
