// The {{name}} provider. The descriptions become its reference.

import { Failure, block, resource } from "./bulkhead/index.js";

/** @import { Context, Values } from "./bulkhead/types.js" */
/** @typedef {Context<Values<typeof settings.attributes>>} Cx */
/** @typedef {Values<typeof fields.attributes>} Note */

const settings = block("Keeps notes as text files.", {
  folder: { type: "string", presence: "required", description: "The folder that holds the notes." },
});

const fields = block("A note. Import one by its name.", {
  name: {
    type: "string",
    presence: "required",
    replace: true,
    pattern: "^[a-z0-9_-]+$",
    description: "The file's name, without `.txt`.",
  },
  text: { type: "string", presence: "required", description: "What it says." },
  id: { type: "string", presence: "computed", stable: true, description: "The same as `name`." },
  size: { type: "number", presence: "computed", description: "The length of the text in bytes." },
});

export const note = resource(settings, fields, {
  options: { announces_create: true },

  create: (cx, planned) =>
    cx.lock(planned.name, () => {
      if (find(cx, planned.name)) {
        const hint = "import it, or choose another name";
        throw new Failure("there is a note with this name already", { attribute: "name", hint });
      }
      const named = { ...planned, id: planned.name };
      // If this call is interrupted from here on, the next run knows which note to look for.
      cx.checkpoint("intended", named);
      return write(cx, named);
    }),
  read: (cx, { name }) => find(cx, name),
  update: write,
  delete: (cx, { name }) => cx.removeFile(path(cx, name)),
  import: find,
});

/**
 * @param {Cx} cx
 * @param {string} name
 * @returns {string}
 */
function path(cx, name) {
  return `${cx.settings.folder}/${name}.txt`;
}

/**
 * @param {Cx} cx
 * @param {string} name
 * @returns {Note | null}
 */
function find(cx, name) {
  const contents = cx.readFile(path(cx, name));
  return contents && { name, text: new TextDecoder().decode(contents), id: name, size: contents.length };
}

/**
 * @param {Cx} cx
 * @param {Note} planned
 * @returns {Note}
 */
function write(cx, planned) {
  const contents = new TextEncoder().encode(planned.text);
  cx.writeFile(path(cx, planned.name), contents);
  return { ...planned, size: contents.length };
}

export default { name: "{{name}}", version: "0.1.0", settings, resources: { "{{name}}_note": note } };
