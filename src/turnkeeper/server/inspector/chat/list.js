// A user's conversations, and the messages that match a search.

import { go, toConversation, toMessage } from "../shared/address.js";
import { randomId } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { ago, words } from "../shared/format.js";
import { loader, markCurrent, paged } from "../shared/views.js";
import { badge, button, empty, iconButton, searchBox } from "../shared/widgets.js";

const begin = (user) => go(toConversation(user, randomId("chat")));
export const newConversationButton = (user) => button("Start a conversation", () => begin(user), { icon: "plus" });
export const titleOf = (conversation) => conversation.title || conversation.id;

export function conversationList(api) {
  const results = h("div.scroll");
  const load = loader(results);
  const filter = { search: "", archived: "false" };
  let current;

  const refresh = () => load(render).then(() => markCurrent(results, current));
  const narrow = (change) => refresh(Object.assign(filter, change));

  async function render() {
    const rows = h("ul.items", { "aria-label": "Conversations" });
    const query = { ...filter, limit: 50 };
    const [more, hits] = await Promise.all([
      paged((after) => api.get(["conversations"], { ...query, after }), rows, row),
      query.search ? api.post(["recall"], { query: query.search, limit: 20 }) : [],
    ]);
    const messages = hits.filter((hit) => hit.kind !== "memory");
    if (!more && !messages.length) return empty(query.search ? "search" : "chat", query.search ? "Nothing matches" : "No conversations");
    const found = messages.length > 0 && [h("h3.caption", "Messages"), h("ul.items", { "aria-label": "Matching messages" }, messages.map(hitRow))];
    return [more && rows, more, found];
  }

  function row(each) {
    const marks = [["running", "failed"].includes(each.last_turn) && badge(each.last_turn), each.archived && badge("archived")];
    const link = h(
      "a.item",
      { href: toConversation(api.user, each.id), "data-item": each.id, "aria-current": each.id === current && "true" },
      h("span.line", h("strong.clipped", titleOf(each)), each.updated_at && ago(each.updated_at)),
      h("span.line", h("span.muted.clipped", each.preview), marks),
    );
    return h("li", link);
  }

  function hitRow(hit) {
    const head = h("span.line", h("strong", words(hit.kind)), ago(hit.at));
    return h("li", h("a.item", { href: toMessage(api.user, hit.id), "data-item": hit.id }, head, h("span.muted.clamped", hit.text)));
  }

  /** Shows a conversation as it is now. The pages that were loaded stay, unless it has to join or leave the list. */
  function changed(conversation) {
    const link = [...results.querySelectorAll("[data-item]")].find((each) => each.dataset.item === conversation?.id);
    const belongs = conversation && filter.archived !== String(!conversation.archived);
    if (link && belongs) link.replaceChildren(...row(conversation).firstChild.children);
    else if (link || !conversation || (belongs && !filter.search)) refresh();
  }

  /** A message that was erased may be among the matches. */
  const erased = () => filter.search && refresh();

  function mark(id) {
    current = id;
    markCurrent(results, id);
  }

  const choices = Object.entries({ false: "Current", true: "Archived", all: "All" }).map(([value, label]) => new Option(label, value));
  const archived = h("select.quiet", { "aria-label": "Which conversations", onchange: () => narrow({ archived: archived.value }) }, choices);
  const head = h("div.pane-head", h("h2", "Conversations"), archived, iconButton("plus", "New conversation", () => begin(api.user)));
  const search = h("div.pane-tools", searchBox("Search conversations", "", (text) => narrow({ search: text })));
  refresh();
  return { element: h("section.pane.conversations", { "data-list": true }, head, search, results), mark, changed, erased };
}
