// A host in memory, for unit tests. `bulkhead plugin check` tests against the real one.

/** @import { Context, Stage } from "./types.js" */

/**
 * @template Settings
 * @param {Settings} settings
 * @returns {Context<Settings> & { files: Map<string, Uint8Array>, checkpoints: [Stage, object][] }}
 */
export function fakeHost(settings) {
  /** @type {Map<string, Uint8Array>} */
  const files = new Map();
  /** @type {[Stage, object][]} */
  const checkpoints = [];
  return {
    settings,
    files,
    checkpoints,
    lock: async (_name, work) => work(),
    checkpoint: (stage, object) => void checkpoints.push([stage, structuredClone(object)]),
    idempotencyToken: () => "token",
    progress() {},
    readFile: (path) => files.get(path) ?? null,
    writeFile: (path, contents) => void files.set(path, contents),
    removeFile: (path) => void files.delete(path),
  };
}
