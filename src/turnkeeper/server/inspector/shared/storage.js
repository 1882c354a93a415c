// What this tab keeps through a reload: its key, drafts and unsent turns. None of it is a cookie.

export function kept(...name) {
  const key = JSON.stringify(name);
  return {
    get: () => JSON.parse(sessionStorage.getItem(key)),
    set: (value) => (value ? sessionStorage.setItem(key, JSON.stringify(value)) : sessionStorage.removeItem(key)),
  };
}

/** Drops everything whose name starts with these parts. */
export function discard(...name) {
  const prefix = JSON.stringify(name).slice(0, -1);
  for (const key of Object.keys(sessionStorage)) if (key.startsWith(prefix)) sessionStorage.removeItem(key);
}
