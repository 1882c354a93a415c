// The pane that explains a turn: what the model was sent, where the budget went, and what was left out.

import { toConversation } from "../shared/address.js";
import { orNull } from "../shared/api.js";
import { fill, h } from "../shared/dom.js";
import { number, plural } from "../shared/format.js";
import { loader } from "../shared/views.js";
import { badge, button, copy, empty, iconButton, iconLink } from "../shared/widgets.js";
import { leftOutView } from "./left-out.js";
import { note } from "./outcome.js";
import { sectionName, sentView } from "./sent.js";

const NOT_KEPT = "The exact text is not kept for this turn. It is kept from the moment that a turn replies or fails.";
const NOT_ALLOWED = "A prompt holds the application's system text, so only a tenant's key may read it.";

export function promptPane(api, conversation, key) {
  const [content, tools] = [h("div.scroll.padded"), h("span.actions")];
  const load = loader(content);
  let shown;

  async function render(message, isLatest) {
    if (!message) return empty("layers", "No turn yet", "What the model is sent appears here.");
    const path = ["messages", message.id];
    const [plan, prompt, usage] = await Promise.all([
      api.get([...path, "plan"]).catch(orNull),
      key.user_id === null ? api.get([...path, "prompt"]).catch(orNull) : null,
      usageOf(api, conversation, message),
    ]);
    if (!plan) return empty("layers", "No prompt", "This message was added as history, with no call to a model.");
    const leftOut = await leftOutView(api, plan);
    const rebuilt = prompt?.messages.some(({ status }) => status !== "unavailable");
    if (rebuilt && isLatest()) fill(tools, verdict(prompt), iconButton("copy", "Copy the prompt as JSON", () => copy(JSON.stringify(prompt, null, 2))));
    const sent = rebuilt ? sentView(api.user, prompt) : h("p.muted", key.user_id === null ? NOT_KEPT : NOT_ALLOWED);
    const omitted = h("section", { "aria-label": "Left out" }, h("h3.caption", "Left out"), leftOut);
    return [
      budgetView(plan, usage, () => omitted.scrollIntoView()),
      plan.truncated && note("bad", "The model read only part of this prompt", "Its context window is smaller than the budget."),
      usage?.cut_off && note("warn", "The provider cut the reply short", `Its reason was “${usage.cut_off}”.`),
      h("section", { "aria-label": "Sent" }, h("h3.caption", "Sent to the model"), sent),
      omitted,
    ];
  }

  /** `running` is part of what is shown, since a turn that ends may change its plan. */
  function show(message, running) {
    const name = `${message?.id} ${running}`;
    if (name === shown) return;
    shown = name;
    fill(tools);
    load((isLatest) => render(message, isLatest));
  }

  const close = iconLink("close", "Back to the conversation", toConversation(api.user, conversation), ".close");
  const element = h("aside.pane.prompt", { "aria-label": "Prompt" }, h("div.pane-head", h("h2", "Prompt"), tools, close), content);
  return { element, show, forget: () => (shown = null) };
}

/** A reply's usage is the event that follows it in the log. */
async function usageOf(api, conversation, message) {
  if (message.role !== "assistant") return null;
  const page = await api.get(["conversations", conversation, "events"], { after: message.id, limit: 1 }).catch(orNull);
  return page?.data.find((event) => event.kind === "usage" && event.turn_id === message.turn_id)?.data;
}

const verdict = (prompt) =>
  prompt.exact
    ? badge("exactly as sent", "good", "It matches the hash that was stored when it was sent.")
    : badge("partly rebuilt", "warn", "Some of it was never stored, or has since been forgotten or erased.");

function budgetView(plan, usage, showLeftOut) {
  const used = Object.entries(plan.sections).filter(([, tokens]) => tokens);
  function segment([name, tokens]) {
    const element = h("span", { "data-section": name });
    element.style.flexGrow = tokens;
    return element;
  }
  const figure = (label, ...value) => h("div", h("dt", label), h("dd.clipped", value));
  return h(
    "div.budget",
    h(
      "dl.figures",
      figure("Prompt tokens", number(plan.tokens), h("span.muted", ` of ${number(plan.budget)}`)),
      plan.excluded.length > 0 && figure("Left out", button(plural(plan.excluded.length, "item"), showLeftOut)),
      usage && figure("Reply tokens", number(usage.output_tokens ?? 0)),
      usage?.model && figure("Model", usage.model),
    ),
    h("div.segments", { "aria-hidden": "true" }, used.map(segment)),
    h("ul.legend", used.map(([name, tokens]) => h("li", { "data-section": name }, sectionName(name), h("span.muted", number(tokens))))),
  );
}
