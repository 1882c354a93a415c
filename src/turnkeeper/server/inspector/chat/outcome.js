// Says why a conversation does not end with the reply that was expected, and offers the way on.

import { h } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { button } from "../shared/widgets.js";

const UNDONE = {
  send: "This message was not sent",
  edit: "The edit failed, so the conversation is as it was",
  regenerate: "No new reply came, so the old one stays",
};

export function outcomeView({ request, error, offline, failed, unanswered, reply }, { resend, discard, reload, retry }) {
  const again = (action, label = "Retry") => button(label, action, { icon: "again", look: "small" });
  const drop = button("Discard", discard, { look: "quiet.small" });
  if (offline && request) return note("bad", "The connection was lost", "It may have arrived. Retrying is safe: it cannot be stored twice.", again(resend), drop);
  if (offline) return note("bad", "The connection was lost", error.message, again(reload, "Reconnect"));
  if (request && request.kind in UNDONE) return note("bad", UNDONE[request.kind], error?.message, again(resend), drop);
  if (!unanswered) return failed && note("warn", "The last turn failed", "It left no reply, and the conversation is as it was.");
  if (failed || error) return note("bad", "The reply failed", `${error?.message ?? ""} The message is stored, with no reply.`, again(retry));
  if (reply?.notice) return note("info", "No model is set", "The message is stored, and its prompt shows what a model would be sent.");
  if (reply?.cancelled) return note("warn", "The reply was stopped before its first word", null, again(retry));
  return note("info", "This message has no reply", null, again(retry, "Get a reply"));
}

export function note(tone, title, text, ...actions) {
  const words = h("div", h("strong", title), text && h("p", text));
  return h("div.note", { "data-tone": tone, role: tone === "bad" ? "alert" : "status" }, icon(tone === "info" ? "layers" : "warning"), words, actions);
}
