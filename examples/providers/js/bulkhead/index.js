// What a provider in JavaScript is written with. Nothing here needs WebAssembly, so tests can import it.

/** @import { Attributes, Behaviour, Block, Lookup, Values } from "./types.js" */

/** Fails the operation with a message for the user, about `attribute` if one is named. */
export class Failure extends Error {
  /**
   * @param {string} summary
   * @param {{ attribute?: string, detail?: string, hint?: string, code?: string }} [more]
   *   The host's own failures have a `code`, such as `denied` or `io`.
   */
  constructor(summary, { attribute, detail, hint, code } = {}) {
    super(summary);
    this.attribute = attribute;
    this.detail = detail;
    this.hint = hint;
    this.code = code;
  }
}

/**
 * The attributes of a provider, a resource or a data source.
 * @template {Attributes} const A
 * @param {string} description
 * @param {A} attributes
 * @returns {Block<A>}
 */
export function block(description, attributes) {
  return { description, attributes };
}

/**
 * A type of object.
 * @template {Attributes} S
 * @template {Attributes} A
 * @template {Behaviour<Values<S>, Values<A>>} B
 * @param {Block<S>} _settings The provider's block, which gives `cx.settings` its type.
 * @param {Block<A>} own
 * @param {B} behaviour
 * @returns {B & { block: Block<A> }}
 */
export function resource(_settings, own, behaviour) {
  return { ...behaviour, block: own };
}

/**
 * A type of `data` block.
 * @template {Attributes} S
 * @template {Attributes} A
 * @param {Block<S>} _settings The provider's block, which gives `cx.settings` its type.
 * @param {Block<A>} own
 * @param {Lookup<Values<S>, Values<A>>} lookup
 * @returns {Lookup<Values<S>, Values<A>> & { block: Block<A> }}
 */
export function dataSource(_settings, own, lookup) {
  return { ...lookup, block: own };
}

/**
 * Headers for `fetch` whose values end in a `secret` attribute, where the host puts its text.
 * @param {Record<string, string>} headers Such as `{ authorization: "Bearer " + cx.settings.token }`.
 * @returns {Record<string, string>}
 */
export function withSecrets(headers) {
  return { ...headers, "bulkhead-secrets": Object.keys(headers).join(",") };
}

/**
 * Fails, quoting the server, unless the status is 2xx.
 * @param {Response} response
 * @returns {Promise<Response>}
 */
export async function success(response) {
  if (response.ok) return response;
  throw new Failure(`the server answered ${response.status}`, { detail: (await response.text()) || undefined });
}
