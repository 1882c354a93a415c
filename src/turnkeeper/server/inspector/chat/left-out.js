// What a prompt left out, grouped by the reason.

import { toMemory, toMessage } from "../shared/address.js";
import { h } from "../shared/dom.js";
import { number } from "../shared/format.js";
import { reasonText } from "../shared/reasons.js";
import { messageIdOf } from "./sent.js";

const MOST_IDS = 5000;
const MOST_OPEN = 5;

export async function leftOutView(api, plan) {
  if (!plan.excluded.length) return h("p.muted", "Nothing was left out.");
  // A message's own id may look like a summary item's, so both readings are looked up.
  const ids = new Set(plan.excluded.flatMap(({ id }) => [id, messageIdOf(id)]).filter(Boolean));
  const records = await api.post(["look-up"], { ids: [...ids].slice(0, MOST_IDS) });

  function row({ id, reason }) {
    const record = records[id] ?? records[messageIdOf(id)];
    if (!record) return h("div.part", h("p.missing", h("code", id), " is not stored."));
    const [href, label] = record.role ? [toMessage(api.user, record.id), "Open message"] : [toMemory(api.user, record.id), "Open memory"];
    const lead = id !== record.id && h("span.muted", "A summary of: ");
    return h("div.part", { "data-reason": reason }, h("p.text.clamped", lead, record.content ?? record.text), h("a.source", { href }, label));
  }

  const group = ([reason, items]) =>
    h("details.block", { open: items.length <= MOST_OPEN }, h("summary", h("strong", reasonText(reason)), h("span.count", number(items.length))), items.map(row));
  return h("div.sent", [...Map.groupBy(plan.excluded, (item) => item.reason)].map(group));
}
