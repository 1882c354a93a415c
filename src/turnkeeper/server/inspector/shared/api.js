// Calls the server. A client is bound to one tenant and one user when it is made, so no later change can redirect it.

import { here, queryString } from "./address.js";
import { kept } from "./storage.js";

export const secret = kept("key");

export const problem = (code, message) => Object.assign(new Error(message), { code });
export const unreachable = () =>
  problem("unreachable", "The server is not answering. Check that it is running, then try again.");

/** For `.catch`: a record that does not exist becomes null. */
export function orNull(error) {
  if (error.code !== "not_found") throw error;
  return null;
}

export const randomId = (prefix) => `${prefix}_${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;

function escaped(segment) {
  // A browser resolves these even when they are percent-encoded, and the request would reach another record.
  if (/^\.\.?$/.test(segment)) throw problem("invalid_input", `A browser cannot reach the id "${segment}". Use the CLI.`);
  return encodeURIComponent(segment);
}

/** Paths are lists of segments under `prefix`. Once `signal` aborts, so does every request. */
export function client(signal, prefix = [], tenant = here().query.tenant) {
  async function request(method, path, { query = {}, body, headers } = {}) {
    const url = `v1/${[...prefix, ...path].map(escaped).join("/")}${queryString(query)}`;
    const response = await fetch(url, {
      method,
      signal,
      body: JSON.stringify(body),
      headers: {
        Authorization: `Bearer ${asHeader(secret.get())}`,
        "Content-Type": "application/json",
        ...(tenant && { "X-Tenant-Id": asHeader(tenant) }),
        ...headers,
      },
    }).catch(lost);
    if (response.ok) return response;
    const refusal = await response.json().catch(() => null);
    if (response.status === 401) dispatchEvent(new Event("keyrefused"));
    // An answer that is not one of our problems comes from a proxy in front of a server that is down.
    throw refusal?.code ? problem(refusal.code, refusal.detail) : unreachable();
  }

  async function json(...call) {
    const response = await request(...call);
    return response.status === 204 ? null : response.json().catch(lost);
  }

  return {
    signal,
    request,
    get: (path, query) => json("GET", path, { query }),
    post: (path, body, headers) => json("POST", path, { body, headers }),
    patch: (path, body) => json("PATCH", path, { body }),
    delete: (path) => json("DELETE", path),
  };
}

export function userClient(user, signal) {
  const { tenant } = here().query;
  return { ...client(signal, ["users", user], tenant), user, storage: ["user", tenant, user] };
}

/** A header's value is bytes, which the server reads as UTF-8. */
const asHeader = (text) => String.fromCharCode(...new TextEncoder().encode(text));

export function lost(error) {
  throw error.name === "AbortError" ? error : unreachable();
}

/** Each server-sent event, as its name and its data. */
export async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let buffer = "", read; !(read = await reader.read().catch(lost)).done; ) {
    const blocks = (buffer + read.value).split("\n\n");
    buffer = blocks.pop();
    for (const block of blocks.filter((each) => each.startsWith("event: "))) {
      yield [block.match(/^event: (.*)/)[1], JSON.parse(block.slice(block.indexOf("\ndata: ") + 7))];
    }
  }
}
