// The small parts that every page is made of.

import { h, toast } from "./dom.js";
import { words } from "./format.js";
import { icon } from "./icons.js";

const TYPING_PAUSE = 150;
const TONES = {
  ...{ active: "good", running: "info", pending: "info", uncertain: "warn", stopped: "warn" },
  ...{ failed: "bad", parked: "bad", rejected: "bad" },
};

export const badge = (word, tone = TONES[word], title) => h("span.badge", { "data-tone": tone, title }, words(word));

export function button(label, onclick, { look, icon: name, ...attributes } = {}) {
  return h(look ? `button.${look}` : "button", { type: "button", onclick, ...attributes }, name && icon(name), label);
}

export const iconButton = (name, label, onclick) =>
  button(null, onclick, { look: "quiet.icon", icon: name, "aria-label": label, title: label });

export const iconLink = (name, label, href, look = "") =>
  h(`a.button.quiet.icon${look}`, { href, "aria-label": label, title: label }, icon(name));

export const empty = (name, title, text, ...actions) =>
  h("div.empty", icon(name), h("h2", title), text && h("p", text), actions.length > 0 && h("div.actions", actions));

export const heading = (title, text, ...actions) =>
  h("div.heading", h("div", h("h1", title), h("p.muted", text)), h("div.actions", actions));

/** Names and values, without those that have no value. */
export const facts = (pairs) =>
  h("dl.facts", Object.entries(pairs).map(([name, value]) => (value ? [h("dt", name), h("dd", value)] : null)));

/** A heading that ends with "#" is over numbers. */
export function table(label, headings, body) {
  const cells = headings.map((name) => h(name.endsWith("#") ? "th.number" : "th", { scope: "col" }, name.replace("#", "")));
  return h("div.card.table", h("table", { "aria-label": label }, h("thead", h("tr", cells)), body));
}

export function searchBox(label, value, onsearch) {
  let timer;
  const search = () => input.isConnected && onsearch(input.value.trim());
  const oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(search, TYPING_PAUSE);
  };
  const input = h("input", { type: "search", placeholder: label, "aria-label": label, value, oninput, spellcheck: "false" });
  return h("form.search", { role: "search", onsubmit: search }, icon("search"), input, h("kbd", { "aria-hidden": "true" }, "/"));
}

export async function copy(text) {
  // Browsers give the clipboard only to HTTPS and to localhost.
  const copied = await navigator.clipboard?.writeText(text).then(() => true, () => false);
  toast(copied ? "Copied." : "The browser did not allow copying. Select the text instead.");
}
