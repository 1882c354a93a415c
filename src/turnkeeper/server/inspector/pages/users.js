// Finds a user. The search only filters this list: a user is opened by following a link.

import { address, go, here, replace, toUser } from "../shared/address.js";
import { client } from "../shared/api.js";
import { ask } from "../shared/dialog.js";
import { h } from "../shared/dom.js";
import { ago, number } from "../shared/format.js";
import { loader, paged } from "../shared/views.js";
import { badge, button, empty, heading, searchBox, table } from "../shared/widgets.js";
import { DEMO_USER, tourCard } from "./tour.js";

export function usersPage(signal) {
  const api = client(signal);
  const results = h("div");
  const load = loader(results);
  const box = searchBox("Search users", here().query.search, (search) => replace(address(["users"], { search })));
  const input = box.querySelector("input");
  queueMicrotask(() => input.focus());

  async function render(search) {
    const rows = h("tbody");
    const more = await paged((after) => api.get(["users"], { search, after, limit: 50 }), rows, row);
    if (more) return [table("Users", ["User", "Conversations#", "Last active#"], rows), more];
    if (search) return empty("search", "No user matches", `No id matches “${search}”.`);
    return empty("user", "No users yet", "A user appears here with their first message or memory.");
  }

  function update({ query }) {
    if (document.activeElement !== input) input.value = query.search ?? "";
    load(() => render(query.search));
  }

  const title = heading("Users", "Everyone who has a conversation or a memory here.", button("New user", openById, { icon: "plus" }));
  return { element: h("div.scroll", h("section.page", { "data-list": true }, title, box, results, tourCard())), update };
}

export const avatar = (user) => h("span.avatar", { "aria-hidden": "true" }, [...user][0].toUpperCase());
export const demoBadge = (user) => user === DEMO_USER && badge("demo user", "info");

function row(user) {
  const link = h("a.row-link", { href: toUser(user.id), "data-item": user.id }, user.id);
  return h(
    "tr",
    h("td", h("span.who", avatar(user.id), link, demoBadge(user.id))),
    h("td.number", number(user.conversations)),
    h("td.number.muted", user.last_active_at ? ago(user.last_active_at) : "Never"),
  );
}

const openById = () =>
  ask({
    title: "New user",
    body: h("p.muted", "Nothing is stored until their first message or memory."),
    field: { label: "User id" },
    action: "Open",
    run: (id) => go(toUser(id)),
  });
