// One memory: its evidence, its versions, any conflict, and the replies that it shaped.

import { toMessage } from "../shared/address.js";
import { h } from "../shared/dom.js";
import { when, words } from "../shared/format.js";
import { reasonText } from "../shared/reasons.js";
import { loader, paged } from "../shared/views.js";
import { badge, button, facts, iconLink } from "../shared/widgets.js";
import { isOpen, memoryActions } from "./actions.js";

export async function memoryDetails(api, id, { to, changed }) {
  const path = ["memories", id];
  const [memory, versions, sources] = await Promise.all([api.get(path), api.get([...path, "versions"]), api.get([...path, "sources"])]);
  const actions = memoryActions(api, changed);
  const current = versions.findLast((version) => version.status === "active");
  const inConflict = memory.conflict_ids.length > 0;
  const others = inConflict ? Object.values(await api.post(["look-up"], { ids: memory.conflict_ids })) : [];

  const messageRow = (message) =>
    h("li", h("a.item", { href: toMessage(api.user, message.id) }, h("span.line", h("strong", words(message.role)), when(message.at)), h("span.text.clamped", message.text)));
  const versionRow = (version) =>
    h("li", h("a.item", { href: to(version.id), "aria-current": version.id === id && "true" }, h("span.text", version.content), h("span.line", badge(version.status), when(version.created_at))));

  // This reads every plan of the user, so the rest does not wait for it.
  const replies = h("div");
  loader(replies)(async () => {
    const rows = h("ul.items.card", { "aria-label": "Replies" });
    const more = await paged((after) => api.get([...path, "replies"], { after, limit: 5 }), rows, messageRow);
    return more ? [rows, more] : h("p.muted", "No reply's prompt has held this version.");
  });

  const content = h(
    "div.scroll.padded",
    h("p.text.statement", memory.content),
    h("p.actions", badge(memory.status), memory.reason && h("span.muted", reasonText(memory.reason)), memory.sensitive && badge("sensitive"), memory.standing && badge("in every prompt")),
    current && current.id !== id && !inConflict && h("p.note", { "data-tone": "info" }, h("span", "The current version is ", h("a", { href: to(current.id) }, current.content))),
    h("div.actions", buttons(memory, actions)),
    inConflict && section("Conflict", conflictView([memory, ...others], to, actions)),
    section("Sources", sources.length ? h("ul.items.card", sources.map(messageRow)) : h("p.muted", "It cites no message.")),
    versions.length > 1 && section("Versions", h("ul.items.card", versions.toReversed().map(versionRow))),
    section("Used in", replies),
    section("Details", factsOf(memory)),
  );
  return [h("div.pane-head", h("h2", "Memory"), iconLink("close", "Back to memories", to(null))), content];
}

const section = (title, content) => h("section", { "aria-label": title }, h("h3.caption", title), content);

function buttons(memory, { confirm, edit, reject, forget }) {
  const open = isOpen(memory);
  const confirmed = memory.status === "active" && ["user-confirmed", "application"].includes(memory.method);
  return [
    !confirmed && button(open ? "Confirm" : "Restore", () => confirm(memory), { icon: open ? "check" : "again" }),
    open && button("Edit", () => edit(memory), { icon: "edit" }),
    open && button("Reject", () => reject(memory), { icon: "close" }),
    button("Forget", () => forget(memory), { icon: "erase", look: "risky" }),
  ];
}

function conflictView(sides, to, { confirm, reject }) {
  const side = (memory) =>
    h(
      "div.card.side",
      { "data-status": memory.status },
      h("strong", memory.status === "active" ? "Stated as fact" : "Unconfirmed claim"),
      h("a.text", { href: to(memory.id) }, memory.content),
      memory.quote && h("blockquote.text", memory.quote),
      h("p.muted", `${words(memory.method)} · `, when(memory.created_at)),
      h(
        "div.actions",
        memory.status === "uncertain" && button("Use this", () => confirm(memory), { look: "small" }),
        button("This is wrong", () => reject(memory), { look: "small" }),
      ),
    );
  return h("div.sides", sides.toSorted((a, b) => a.status.localeCompare(b.status)).map(side));
}

const factsOf = (memory) =>
  facts({
    Quote: memory.quote,
    Type: words(memory.type),
    Category: memory.category && words(memory.category),
    About: memory.subject,
    Method: words(memory.method),
    Scope: memory.scope === "user" ? "All of this user's conversations" : `${words(memory.scope)} ${memory.scope_id}`,
    Confidence: memory.confidence.toFixed(2),
    Strength: memory.strength.toFixed(2),
    Since: memory.since,
    Until: memory.until,
    On: memory.on,
    Expires: memory.expires_at && when(memory.expires_at),
    Created: when(memory.created_at),
    Key: memory.key && h("code", memory.key),
    Metadata: Object.keys(memory.metadata ?? {}).length > 0 && h("code", JSON.stringify(memory.metadata)),
    Id: h("code", memory.id),
  });
