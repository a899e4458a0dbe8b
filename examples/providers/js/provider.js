// Single entries of a Nomad namespace's metadata, so that several owners can label one namespace.

import { Failure, block, dataSource, resource, success, withSecrets } from "./bulkhead/index.js";

/** @import { Context, Values } from "./bulkhead/types.js" */
/** @typedef {Context<Values<typeof settings.attributes>>} Cx */

const NAME = "^[A-Za-z0-9-]+$";

const settings = block("Manages single entries of the metadata of Nomad namespaces.", {
  address: { type: "string", presence: "required", env: ["NOMAD_ADDR"], description: "Where Nomad's API is." },
  token: { type: "string", secret: true, env: ["NOMAD_TOKEN"], description: "A management token." },
});

const fields = block("One entry of a namespace's metadata. Import it as `NAMESPACE:KEY`.", {
  namespace: { type: "string", default: "default", replace: true, pattern: NAME, description: "It must exist." },
  key: { type: "string", presence: "required", replace: true, min: 1, description: "The entry's name." },
  value: { type: "string", presence: "required", description: "Its text." },
  id: { type: "string", presence: "computed", stable: true, description: "`NAMESPACE:KEY`." },
});

const entry = resource(settings, fields, {
  options: { announces_create: true },

  async create(cx, planned) {
    const created = { ...planned, id: `${planned.namespace}:${planned.key}` };
    await edit(cx, planned.namespace, (meta) => {
      const hint = `import ${created.id}`;
      if (meta.has(planned.key)) throw new Failure("the namespace has this entry already", { attribute: "key", hint });
      cx.checkpoint("intended", created);
      meta.set(planned.key, planned.value);
    });
    return created;
  },

  read: (cx, { namespace, key }) => find(cx, namespace, key),

  async update(cx, planned) {
    await edit(cx, planned.namespace, (meta) => meta.set(planned.key, planned.value));
    return planned;
  },

  async delete(cx, { namespace, key }) {
    if (await find(cx, namespace, key)) await edit(cx, namespace, (meta) => meta.delete(key));
  },

  import(cx, id) {
    const [, namespace, key] = /^([^:]+):(.+)$/s.exec(id) ?? [];
    if (key && new RegExp(NAME).test(namespace)) return find(cx, namespace, key);
    throw new Failure(`${JSON.stringify(id)} is not the id of an entry`, { hint: "write it as NAMESPACE:KEY" });
  },
});

const listed = block("All of a namespace's metadata.", {
  namespace: { type: "string", default: "default", pattern: NAME, description: "The namespace's name." },
  entries: { type: ["map", "string"], presence: "computed", description: "One that does not exist has none." },
});

const entries = dataSource(settings, listed, {
  read: async (cx, config) => ({ ...config, entries: (await load(cx, config.namespace))?.Meta ?? {} }),
});

/**
 * @param {Cx} cx
 * @param {string} namespace
 * @param {RequestInit} [init]
 * @returns {Promise<Response>}
 */
function call({ settings: { address, token } }, namespace, init) {
  const headers = token ? withSecrets({ authorization: `Bearer ${token}` }) : {};
  return fetch(`${address.replace(/\/$/, "")}/v1/namespace/${encodeURIComponent(namespace)}`, { headers, ...init });
}

/**
 * @param {Cx} cx
 * @param {string} namespace
 * @returns {Promise<{ Meta: Record<string, string> | null } | null>}
 */
async function load(cx, namespace) {
  const response = await call(cx, namespace);
  if (response.status !== 404) return (await success(response)).json();
  // Any other 404 may come from a proxy, and must not make the entry count as gone.
  const detail = await response.text();
  if (/namespace not found/i.test(detail)) return null;
  throw new Failure("the server answered 404", { detail });
}

/**
 * @param {Cx} cx
 * @param {string} namespace
 * @param {string} key
 * @returns {Promise<Values<typeof fields.attributes> | null>}
 */
async function find(cx, namespace, key) {
  const meta = (await load(cx, namespace))?.Meta ?? {};
  return Object.hasOwn(meta, key) ? { namespace, key, value: meta[key], id: `${namespace}:${key}` } : null;
}

/**
 * Nomad takes only whole namespaces, and the last write wins. Without the lock, entries would get lost.
 * @param {Cx} cx
 * @param {string} namespace
 * @param {(meta: Map<string, string>) => void} change
 * @returns {Promise<void>}
 */
function edit(cx, namespace, change) {
  return cx.lock(namespace, async () => {
    const whole = await load(cx, namespace);
    if (!whole) throw new Failure("there is no such namespace", { attribute: "namespace" });
    const meta = new Map(Object.entries(whole.Meta ?? {}));
    change(meta);
    const body = JSON.stringify({ ...whole, Meta: Object.fromEntries(meta) });
    await success(await call(cx, namespace, { method: "POST", body }));
  });
}

export default {
  name: "nomadmeta",
  version: "0.1.0",
  settings,
  resources: { nomadmeta_entry: entry },
  dataSources: { nomadmeta_entries: entries },
};
