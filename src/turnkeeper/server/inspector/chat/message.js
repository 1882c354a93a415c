// One stored message, with what can be done to it.

import { go } from "../shared/address.js";
import { ask } from "../shared/dialog.js";
import { h } from "../shared/dom.js";
import { when, words } from "../shared/format.js";
import { badge, copy, iconButton } from "../shared/widgets.js";
import { bodyOf } from "./markdown.js";

export function messageView(message, href, { edit, regenerate, erase }) {
  function choose(event) {
    if (!event.target.closest("a, button, summary") && getSelection().isCollapsed) go(href);
  }

  const confirmEdit = () =>
    ask({
      title: "Edit message",
      body: h("p.muted", "This replaces the message and everything after it, and the model answers again."),
      field: { label: "Text of the message", value: message.text, lines: 5 },
      action: "Save and send",
      run: (text) => edit(message, text),
    });

  const confirmErasure = () =>
    ask({
      title: "Erase this message?",
      body: [h("blockquote.text", message.text), h("p", "The memories and summaries that came from it go too. This cannot be undone.")],
      action: "Erase message",
      danger: true,
      run: () => erase(message),
    });

  const tools = h(
    "span.tools",
    // An edit is sent as text, so it would drop an image or a file.
    message.role === "user" && !attachmentsOf(message.raw).length && iconButton("edit", "Edit message", confirmEdit),
    message.role === "assistant" && h("span.if-last", iconButton("again", "Regenerate", regenerate)),
    iconButton("link", "Copy link", () => copy(new URL(href, location.href).href)),
    iconButton("erase", "Erase message", confirmErasure),
  );
  const link = h("a.muted", { href, "data-item": message.id, title: "Show this turn's prompt" }, when(message.at));
  return h(
    "li.message",
    { "data-role": message.role, "data-id": message.id, onclick: choose },
    h("div.byline", roleView(message.role, message.raw.name), link, message.cancelled && badge("stopped"), tools),
    message.text ? bodyOf(message) : null,
    otherParts(message.raw),
    message.cancelled && h("p.cut", "This reply was stopped before it was finished."),
  );
}

export const roleView = (role, name) => h("strong.role", { "data-role": role }, words(role || "message"), name ? ` · ${name}` : null);

const attachmentsOf = (raw) => (Array.isArray(raw?.content) ? raw.content.filter((part) => part.type !== "text") : []);

/** What a message holds besides text. An image is named and never loaded, since its address may be anyone's. */
export function otherParts(raw) {
  const call = ({ function: called, custom }) =>
    h("div.call", h("code", `${(called ?? custom)?.name}()`), h("pre", called?.arguments ?? custom?.input));
  return [attachmentsOf(raw).map((part) => badge(String(part.type || "attachment"))), (raw?.tool_calls ?? []).map(call)];
}
