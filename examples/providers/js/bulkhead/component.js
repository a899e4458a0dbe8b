// The component's entry: the contract's exports, served by the default export of `provider.js`.

import provider from "../provider.js";
import { context, stored } from "./host.js";
import { Failure } from "./index.js";

/** @import * as wit from "bulkhead:provider/resources@1.1.0" */
/** @import { Provider } from "./types.js" */

/** @type {Provider} */
const definition = provider;
const { name, version, settings, resources: types, dataSources = {} } = definition;

/**
 * @typedef {{
 *   [Name in keyof typeof wit]: (...given: Parameters<typeof wit[Name]>) =>
 *     ReturnType<typeof wit[Name]> | Promise<ReturnType<typeof wit[Name]>>
 * }} Exports The engine waits for an export that returns a promise.
 */

/** @type {Exports} */
export const resources = {
  describe() {
    const managed = Object.entries(types).map(([typeName, type]) => {
      const hooks = ["import", "upgrade"].filter((hook) => hook in type);
      return [typeName, { block: type.block, implements: hooks, ...type.options }];
    });
    const data = Object.entries(dataSources).map(([typeName, { block }]) => [typeName, { block }]);
    const all = { resources: Object.fromEntries(managed), data_sources: Object.fromEntries(data) };
    return JSON.stringify({ format: 1, name, version, provider: settings, ...all });
  },
  validate: () => [],
  plan: (_typeName, _config, _prior, proposed) => ({ object: proposed, replace: [], diagnostics: [] }),
  create: (typeName, config, planned) =>
    outcome(() => types[typeName].create(context(), wanted(typeName, planned, config))),
  read: (typeName, current) => outcome(() => types[typeName].read(context(), load(current))),
  update: (typeName, config, prior, planned) =>
    outcome(() => {
      const type = types[typeName];
      if (type.update) return type.update(context(), wanted(typeName, planned, config), load(prior));
      throw new Failure(`${typeName} has no \`update\``, { hint: "add one, or mark every attribute `replace`" });
    }),
  delete: (typeName, prior) =>
    outcome(async () => {
      await types[typeName].delete(context(), load(prior));
      return null;
    }),
  import: (typeName, id) => outcome(() => types[typeName].import?.(context(), id)),
  upgrade: (typeName, from, json) => outcome(() => types[typeName].upgrade?.(Number(from), JSON.parse(json))),
  readData: (typeName, config) => outcome(() => dataSources[typeName].read(context(), JSON.parse(config.json))),
};

/**
 * @param {wit.Object} object
 * @returns {Record<string, unknown>}
 */
function load(object) {
  return JSON.parse(object.value.json);
}

/**
 * The planned object with its write-only attributes, which only the configuration has.
 * @param {string} typeName
 * @param {wit.Object} planned
 * @param {wit.Value} config
 * @returns {Record<string, unknown>}
 */
function wanted(typeName, planned, config) {
  const { attributes } = types[typeName].block;
  const writeOnly = Object.entries(JSON.parse(config.json)).filter(([key]) => attributes[key]?.write_only);
  return { ...load(planned), ...Object.fromEntries(writeOnly) };
}

/**
 * After a failure the state is unknown, so the host goes by the last checkpoint.
 * @param {() => unknown} act
 * @returns {Promise<wit.Outcome>}
 */
async function outcome(act) {
  try {
    const found = await act();
    // A forgotten `return` must not pass for an object that is gone.
    if (typeof found !== "object") throw new TypeError(`the provider returned ${typeof found}, not an object or null`);
    return { state: found ? { tag: "present", val: stored(found) } : { tag: "gone" }, diagnostics: [] };
  } catch (error) {
    return { state: { tag: "unknown" }, diagnostics: [diagnostic(error)] };
  }
}

/**
 * @param {unknown} error
 * @returns {wit.Diagnostic}
 */
function diagnostic(error) {
  if (error instanceof Failure) {
    const { message, detail, attribute, hint } = error;
    return { severity: "error", summary: message, detail, path: attribute && `/${attribute}`, hint };
  }
  return { severity: "error", summary: String(error), detail: (error instanceof Error && error.stack) || undefined };
}
