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
  superseded: "A correction replaced it.",
  over_budget: "There was no room for it.",
  outside_window: "It is older than the window.",
  not_relevant: "It does not bear on this message.",
  duplicate: "The prompt already says it.",
  forgotten: "The user asked to forget it.",
  expired: "It has expired.",
  faded: "It has gone unused for long.",
  sensitive: "It is private, and does not bear on this message.",
  unsupported: "The user's words do not bear it out.",
  no_provenance: "It cites no message.",
  low_confidence: "It was proposed with too little confidence.",
  overridden: "A narrower scope says otherwise.",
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
  return [
    h("h2", {}, "Plan"),
    budgetView(plan),
    h("h3", {}, "In the prompt"),
    Object.entries(INCLUDED).map(([name, title]) => group(title, plan[name].map((identity) => row(identity)))),
    h("h3", {}, "Left out"),
    group("With the reason", plan.excluded.map((left) => row(left.id, left.reason))) || h("p.muted", {}, "Nothing."),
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
    h("p.meta", {}, record && badge(record.role ?? "memory"), reason && [badge(reason), REASONS[reason]]),
  );
}
