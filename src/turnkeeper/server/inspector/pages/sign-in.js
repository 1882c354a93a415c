// Asks for a key.

import { h } from "../shared/dom.js";

export function signInPage(reason, signIn) {
  const key = h("input", { type: "password", required: true, autocomplete: "off" });
  queueMicrotask(() => key.focus());
  return h(
    "form.card.sign-in",
    { onsubmit: () => signIn(key.value.trim()) },
    h("h1", "Sign in"),
    h("p.muted", "Use the key that the server printed, or one from ", h("code", "turnkeeper keys issue"), ". It stays in this tab."),
    h("label", "Key", key),
    reason && h("p.error", { role: "alert" }, reason),
    h("button.primary", "Sign in"),
  );
}
