// A user's model calls and tokens.

import { address } from "../shared/address.js";
import { h } from "../shared/dom.js";
import { number, words } from "../shared/format.js";
import { loader } from "../shared/views.js";
import { empty, heading, table } from "../shared/widgets.js";

const COUNTS = { calls: "Calls", input_tokens: "Input", cached_tokens: "Cached", output_tokens: "Output", reasoning_tokens: "Reasoning" };
const PERIODS = { 7: "7 days", 30: "30 days", all: "All time" };

export function usagePage(api) {
  const element = h("section.page");
  const load = loader(element);

  async function render(period) {
    const since = period === "all" ? null : new Date(Date.now() - (period - 1) * 86_400_000).toISOString().slice(0, 10);
    const rows = await api.get(["usage"], { by: ["day", "model", "purpose"], since });
    const link = ([days, label]) =>
      h("a", { href: address(["users", api.user, "usage"], { days }), "aria-current": days === period && "true" }, label);
    const periods = h("nav.segmented", { "aria-label": "Period" }, Object.entries(PERIODS).map(link));
    const title = heading("Usage", "Every model call for this user, background ones too. Days are in UTC.", periods);
    if (!rows.length) return [title, empty("chart", "No model calls", "None was made in this period.")];
    const total = ([field, label]) =>
      h("div.card", h("dt", field === "calls" ? label : `${label} tokens`), h("dd", number(rows.reduce((sum, each) => sum + each[field], 0))));
    const headings = ["Day", "Model", "Purpose", ...Object.values(COUNTS).map((label) => `${label}#`)];
    const newestFirst = rows.toSorted((a, b) => b.day.localeCompare(a.day));
    return [title, h("dl.totals", Object.entries(COUNTS).map(total)), table("Usage", headings, h("tbody", newestFirst.map(row)))];
  }

  const update = ({ query }) => load(() => render(Object.hasOwn(PERIODS, query.days) ? query.days : "30"));
  return { element: h("div.scroll", element), update };
}

const row = (usage) =>
  h(
    "tr",
    h("td", usage.day),
    h("td", usage.model ? h("code", usage.model) : h("span.muted", "Unnamed")),
    h("td", words(usage.purpose)),
    Object.keys(COUNTS).map((field) => h("td.number", number(usage[field]))),
  );
