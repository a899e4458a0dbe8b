import assert from "node:assert/strict";
import { test } from "node:test";

import { fakeHost } from "./bulkhead/testing.js";
import { note } from "./provider.js";

const planned = { name: "todo", text: "milk", id: null, size: null };

test("a note is written, changed and deleted", async () => {
  const host = fakeHost({ folder: "notes" });
  const created = await note.create(host, planned);
  assert.equal(new TextDecoder().decode(host.files.get("notes/todo.txt")), "milk");

  const changed = note.update(host, { ...created, text: "bread" });
  assert.equal(changed.size, 5);
  assert.deepEqual(note.read(host, created), changed);

  note.delete(host, changed);
  assert.equal(note.read(host, changed), null);
});

test("another person's note is not overwritten", async () => {
  const host = fakeHost({ folder: "notes" });
  host.files.set("notes/todo.txt", new TextEncoder().encode("theirs"));
  await assert.rejects(note.create(host, planned), /already/);
  assert.equal(note.import(host, "todo")?.text, "theirs");
  assert.deepEqual(host.checkpoints, []);
});
