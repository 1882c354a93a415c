// What is remembered of a user: filters with their counts, the list, and the open memory.

import { address, go, here, replace, toMemory } from "../shared/address.js";
import { ask } from "../shared/dialog.js";
import { h } from "../shared/dom.js";
import { ago, number, words } from "../shared/format.js";
import { loader, markCurrent, paged } from "../shared/views.js";
import { badge, button, empty, searchBox } from "../shared/widgets.js";
import { memoryDetails } from "./details.js";

const STATUSES = ["active", "uncertain", "superseded", "rejected", "ended", "expired", "retracted", "hidden"];
const ALWAYS_LISTED = 3;

export function memoriesPage(api) {
  const [facets, results, details] = [h("nav.facets", { "aria-label": "Filters" }), h("div.scroll"), h("aside.pane.details", { "aria-label": "Memory" })];
  const [loadFacets, loadList, loadDetails] = [facets, results, details].map(loader);
  let [filter, open] = [{}, undefined];

  const to = (id, change) => address(["users", api.user, "memories", ...(id ? [id] : [])], { ...filter, ...change });
  const showList = () => Promise.all([loadFacets(renderFacets), loadList(renderList).then(() => markCurrent(results, open))]);
  const showDetails = () =>
    loadDetails(async () => (open ? memoryDetails(api, open, { to, changed }) : empty("memory", "Choose a memory", "See where it came from, and correct it.")));

  /** Shows the result of a change: the memory that now stands, or none. */
  function changed(id) {
    showList();
    if (id === open) showDetails();
    else replace(to(id));
  }

  async function renderFacets() {
    const counts = await api.get(["memories", "counts"]);
    const link = (name, value, label, count) =>
      h("a", { href: to(null, { [name]: value }), "aria-current": filter[name] === value && "true" }, h("span.clipped", label), " ", count != null && h("span.count", number(count)));
    const statuses = STATUSES.filter((status, at) => at < ALWAYS_LISTED || counts.status[status] || status === filter.status);
    return [
      h("h3.caption", "Status"),
      statuses.map((status) => link("status", status === "active" ? undefined : status, words(status), counts.status[status] ?? 0)),
      link("status", "all", "All", Object.values(counts.status).reduce((sum, count) => sum + count, 0)),
      h("h3.caption", "Category"),
      link("category", undefined, "Any category"),
      // The server counts only the active memories of each category.
      Object.entries(counts.category).filter(([name]) => name).map(([name, count]) => link("category", name, words(name), filter.status ? null : count)),
    ];
  }

  async function renderList() {
    const [rows, query] = [h("ul.items", { "aria-label": "Memories" }), { ...filter, order: "newest", limit: 50 }];
    const more = await paged((after) => api.get(["memories"], { ...query, after }), rows, row);
    if (more) return [rows, more];
    return Object.values(filter).some(Boolean) ? empty("search", "No memory matches") : empty("memory", "No active memories", "Facts appear here as the user states them.");
  }

  function row(memory) {
    const about = [memory.category, memory.type, memory.method].filter(Boolean).map(words).join(" · ");
    const meta = h("span.line", badge(memory.status), memory.conflict_ids.length > 0 && badge("conflict", "bad"), h("span.muted.clipped", about), ago(memory.updated_at));
    return h("li", h("a.item", { href: to(memory.id), "data-item": memory.id }, h("span.content.clamped", memory.content), meta));
  }

  async function remember(content) {
    const memory = await api.post(["memories"], { content });
    showList();
    go(toMemory(api.user, memory.id));
  }

  function update({ path, query: { status, category, search } }) {
    const before = JSON.stringify(filter);
    [filter, open] = [{ status, category, search }, path[0]];
    if (before !== JSON.stringify(filter) || !results.hasChildNodes()) showList();
    if (document.activeElement !== input) input.value = search ?? "";
    element.dataset.pane = open ? "details" : "list";
    markCurrent(results, open);
    showDetails();
  }

  const body = h("p.muted", `It is stored as confirmed by ${api.user}.`);
  const add = () => ask({ title: "Add a memory", body, field: { label: "Text of the memory", lines: 3 }, action: "Remember", run: remember });
  const box = searchBox("Search memories", here().query.search, (search) => replace(to(null, { search })));
  const input = box.querySelector("input");
  const list = h("section.pane", { "data-list": true }, h("div.pane-head", box, button("Add", add, { icon: "plus" })), results);
  const element = h("div.memories", facets, list, details);
  return { element, update };
}
