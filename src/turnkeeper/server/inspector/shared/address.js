// Reads and writes the page's address. It alone says which tenant, user and conversation are open.

export function here() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  return { path: path.split("/").filter(Boolean).map(decoded), query: Object.fromEntries(new URLSearchParams(query)) };
}

function decoded(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

export function queryString(query) {
  const pairs = Object.entries(query).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  const given = pairs.filter(([, value]) => value != null && value !== "");
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

export function address(path, query = {}) {
  return `#/${path.map(encodeURIComponent).join("/")}${queryString({ tenant: here().query.tenant, ...query })}`;
}

/** An address with no tenant would mean another user under another key, so it is given this one. */
export function nameTenant(tenant) {
  const { path, query } = here();
  if (!query.tenant?.trim()) history.replaceState(null, "", address(path, { ...query, tenant }));
}

export const toUser = (user, ...rest) => address(["users", user, ...rest]);
export const toConversation = (user, id) => toUser(user, "conversations", id);
export const toTurn = (user, conversation, id) => toUser(user, "conversations", conversation, "messages", id);
export const toMessage = (user, id) => toUser(user, "messages", id);
export const toMemory = (user, id) => toUser(user, "memories", id);

export const go = (target) => location.assign(target);
/** Go there with no new entry in the browser's history. */
export const replace = (target) => location.replace(target);
