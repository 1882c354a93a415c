// A prompt's messages in the order that they were sent, each in the words that the model got and never cut short.

import { toConversation, toMemory, toMessage } from "../shared/address.js";
import { h } from "../shared/dom.js";
import { plural, words } from "../shared/format.js";
import { badge } from "../shared/widgets.js";
import { otherParts, roleView } from "./message.js";

const NAMES = { context: "Documents", current: "This turn", digests: "Tool digests", uncertain: "Unconfirmed", conversations: "Overviews" };
const MISSING = {
  not_stored: "Sent with this turn only, and never stored.",
  forgotten: "Sent at the time, and since forgotten.",
  erased: "Sent at the time, and since erased.",
  unavailable: "Sent at the time, but it cannot be rebuilt.",
};
const OF_MEMORIES = ["profile", "memories", "uncertain"];
const OF_MESSAGES = ["recalled", "summary", "digests"];
const RECENT = 4;

export const sectionName = (name) => NAMES[name] ?? words(name);
/** A summary item's id is its message's, then "#" and a number. */
export const messageIdOf = (id) => id.replace(/#\d+$/, "");

export function sentView(user, { messages }) {
  const history = messages.filter((message) => message.section === "history");
  const older = history.length > RECENT + 1 ? history.slice(0, -RECENT) : [];
  const view = (message) => (message.section === "context" ? contextView(user, message) : messageView(user, message));
  const folded = () => h("details.fold", h("summary", plural(older.length, "earlier message")), h("div.sent", older.map(view)));
  return h("div.sent", messages.map((message) => (message === older[0] ? folded() : !older.includes(message) && view(message))));
}

const textView = ({ status, text }) => (status === "exact" ? h("p.text.verbatim", text) : h("p.missing", MISSING[status] ?? words(status)));

function messageView(user, message) {
  const head = h(
    "div.byline",
    roleView(message.role),
    message.section !== "system" && h("span.muted", sectionName(message.section)),
    message.shortened && badge("shortened", "warn", "The stored message is longer than what was sent."),
    message.repaired && badge("repaired", "warn", "A part that this model could not take was changed or dropped."),
    message.id && message.section === "history" && message.status !== "erased" && h("a.source", { href: toMessage(user, message.id) }, "Open"),
  );
  return h("div.block", { "data-section": message.section }, head, textView(message), otherParts(message.raw));
}

function contextView(user, message) {
  const sections = [...Map.groupBy(message.parts, (part) => part.section)].map(([name, parts]) =>
    h("div.block", { "data-section": name }, h("div.byline", h("strong", sectionName(name)), h("span.muted", "Added by Turnkeeper")), parts.map((part) => partView(user, part))),
  );
  const whole = message.text && h("details.fold.whole", h("summary", "As one message, with its tags"), h("pre.verbatim", message.text));
  return h("div.joined", sections, whole || null);
}

function partView(user, part) {
  const link = (href, label) => h("a.source", { href }, label);
  const source =
    part.id && part.status === "exact"
      ? (OF_MEMORIES.includes(part.section) && link(toMemory(user, part.id), "Open memory")) ||
        (OF_MESSAGES.includes(part.section) && link(toMessage(user, part.section === "summary" ? messageIdOf(part.id) : part.id), "Open message")) ||
        (part.section === "conversations" && link(toConversation(user, part.id), "Open conversation"))
      : null;
  return h("div.part", textView(part), source);
}
