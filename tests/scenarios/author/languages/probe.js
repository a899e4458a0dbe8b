// One more type for the example, which uses the rest of the helper and of `fetch`. That saves compiling a component.

import { block, resource, success } from "./bulkhead/index.js";

const rule = block("", { port: { type: "number", default: 80, description: "" } });
const fields = block("", {
  action: { type: "string", presence: "required", description: "" },
  url: { type: "string", default: "", description: "" },
  password: { type: "string", write_only: true, description: "" },
  rules: { nested: { nesting: "list", block: rule }, default: [], description: "" },
  said: { type: "string", presence: "computed", description: "" },
});

/** @param {string} url */
const text = async (url) => (await fetch(url)).text();

export default resource(block("", {}), fields, {
  options: { version: 1 },
  async create(cx, planned) {
    const { action, url, password, rules } = planned;
    /** @type {Record<string, () => Promise<string>>} */
    const actions = {
      bug: async () => String(rules[7].port),
      relock: () => cx.lock("one", () => {}).then(() => cx.lock("one", () => "twice")),
      async send() {
        const body = JSON.stringify({ password, ports: rules.map(({ port }) => port) });
        return JSON.parse(await (await success(await fetch(url, { method: "POST", body }))).text()).id;
      },
      async abort() {
        const controller = new AbortController();
        const stuck = fetch(`${url}/silent`, { signal: controller.signal }).catch((error) => error.name);
        await text(url);
        controller.abort();
        return stuck;
      },
      async many() {
        let length = 0;
        for (let round = 0; round < 40; round++) length += (await Promise.all([url, url, url].map(text))).join("").length;
        return String(length);
      },
    };
    return { ...planned, said: await actions[action]() };
  },
  read: (_cx, current) => current,
  delete() {},
  upgrade: (version, { action, url, rules }) => ({ action, url, rules, password: null, said: `upgraded from ${version}` }),
});
