// The context that a component has, over the bindings that componentize-js makes from the WIT.

import * as files from "bulkhead:provider/files@1.1.0";
import * as locks from "bulkhead:provider/lock@1.1.0";
import * as operation from "bulkhead:provider/operation@1.1.0";

import { Failure } from "./index.js";

/** @import * as wit from "bulkhead:provider/types@1.1.0" */
/** @import { Context } from "./types.js" */

/**
 * @param {object} object
 * @returns {wit.Object}
 */
export function stored(object) {
  return { value: { json: JSON.stringify(object), unknown: [] }, private: new Uint8Array() };
}

/** @returns {Context<unknown>} */
export function context() {
  return {
    settings: JSON.parse(operation.providerConfig().json),
    async lock(name, work, mode = "exclusive") {
      const guard = ask(() => locks.acquire(name, mode));
      try {
        return await work();
      } finally {
        locks.Guard.release(guard);
      }
    },
    checkpoint: (stage, object) => operation.checkpoint(stage, stored(object)),
    idempotencyToken: () => operation.idempotencyToken(),
    progress: (line) => operation.progress(line),
    readFile: (path) => unlessMissing(() => files.read(path)),
    writeFile(path, contents, mode = 0o666) {
      ask(() => files.createDirectories(path.replace(/[^/]*$/, "") || ".", 0o777));
      ask(() => files.write(path, contents, mode));
    },
    removeFile: (path) => void unlessMissing(() => files.remove(path)),
  };
}

/**
 * The bindings throw the contract's `error` as the payload of an exception.
 * @template T
 * @param {() => T} call
 * @returns {T}
 */
function ask(call) {
  try {
    return call();
  } catch (thrown) {
    const error = /** @type {{ payload?: wit.Error }} */ (thrown).payload;
    throw error ? new Failure(error.message, { code: error.code }) : thrown;
  }
}

/**
 * @template T
 * @param {() => T} call
 * @returns {T | null}
 */
function unlessMissing(call) {
  try {
    return ask(call);
  } catch (error) {
    if (error instanceof Failure && error.code === "not-found") return null;
    throw error;
  }
}
