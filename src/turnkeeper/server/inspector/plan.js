// One turn's plan: where the budget went, what went in, and what was left out and why.

import { call, id } from "./api.js";
import { badge, h, number } from "./dom.js";

const INCLUDED = {
  current_ids: "Current message",
  memory_ids: "Memories",
  uncertain_ids: "Unconfirmed",
  handoff_ids: "Handed over",
  recalled_ids: "Recalled from other messages",
  summary_ids: "Summarised",
  history_ids: "History",
};
const REASONS = {
  superseded: "Replaced by a correction",
  over_budget: "No room in the budget",
  outside_window: "Older than the window",
  not_relevant: "No bearing on this message",
  duplicate: "Already in the prompt",
  forgotten: "Forgotten on request",
  expired: "Expired",
  ended: "No longer holds",
  outranked: "Disputes what the application vouched for",
  faded: "Unused for too long",
  sensitive: "Private, and not asked about",
  unsupported: "Not borne out by the user's words",
  no_provenance: "Cites no message",
  low_confidence: "Proposed with too little confidence",
  overridden: "Overridden by a narrower scope",
};
const OPEN = 8;
const EXCERPT = 400;

const messageOf = (identity) => identity.replace(/#\d+$/, "");

export async function planView(messageId) {
  const plan = await call("GET", `messages/${id(messageId)}/plan`).catch((error) => {
    if (error.code !== "not_found") throw error;
  });
  if (!plan) return [h("h2", {}, "Plan"), h("p.muted", {}, "This message was added as history, so it has no plan.")];
  const ids = [...Object.keys(INCLUDED).flatMap((name) => plan[name]), ...plan.excluded.map((left) => left.id)];
  const records = await call("POST", "look-up", { ids: ids.slice(0, 5000).map(messageOf) });
  const row = (identity, reason) => rowView(records[messageOf(identity)], identity, reason);
  const reasons = Object.entries(Object.groupBy(plan.excluded, (left) => left.reason));
  return [
    h("h2", {}, "Plan"),
    budgetView(plan),
    h("h3", {}, "In the prompt"),
    Object.entries(INCLUDED).map(([name, title]) => group(title, plan[name].map((identity) => row(identity)))),
    group("Summaries of conversations", plan.conversation_ids.map((name) => h("li", {}, h("p.text", {}, name)))),
    h("h3", {}, "Left out"),
    reasons.map(([reason, lefts]) => group(REASONS[reason] ?? reason.replaceAll("_", " "), lefts.map((left) => row(left.id, reason)))),
    reasons.length === 0 && h("p.muted", {}, "Nothing."),
  ];
}

function budgetView(plan) {
  const used = Object.entries(plan.sections).filter(([, tokens]) => tokens);
  const segments = used.map(([name, tokens]) => {
    const segment = h("span", { "data-section": name });
    segment.style.flexGrow = tokens;
    return segment;
  });
  const meter = h("meter", { max: plan.budget, value: plan.tokens, "aria-label": "Budget used" });
  return h(
    "div.card.budget",
    {},
    h("p", {}, h("strong", {}, number(plan.tokens)), h("span.muted", {}, ` of ${number(plan.budget)} tokens`), meter),
    h("div.segments", { "aria-hidden": "true" }, segments),
    h("ul.legend", {}, used.map(([name, tokens]) => h("li", {}, h("i", { "data-section": name }), `${name} `, h("span.muted", {}, number(tokens))))),
  );
}

function group(title, rows) {
  const summary = h("summary", {}, title, h("span.count", {}, number(rows.length)));
  return rows.length > 0 && h("details", { open: rows.length <= OPEN && "" }, summary, h("ul.rows", {}, rows));
}

function rowView(record, identity, reason) {
  const text = record ? (record.content ?? record.text) : `${identity} is not stored, or was forgotten.`;
  return h(
    "li",
    { "data-reason": reason },
    h("p.text", {}, text.length > EXCERPT ? `${text.slice(0, EXCERPT)}…` : text),
    h("p.meta", {}, record && badge(record.role ?? "memory"), reason && badge(reason)),
  );
}
