// The first-run tour: a fact, its correction, and a question in another conversation. It writes only to the demo user.

import { go, toTurn } from "../shared/address.js";
import { randomId, userClient } from "../shared/api.js";
import { ask } from "../shared/dialog.js";
import { fill, h } from "../shared/dom.js";
import { button, iconButton } from "../shared/widgets.js";

export const DEMO_USER = "turnkeeper-demo";
const SCRIPTS = {
  "Show me": ["I live in Seoul.", "Actually, I moved to Busan.", "Where do I live?"],
  "한국어로 보기": ["내 사물함은 12번이야.", "사물함은 이제 40번이야.", "내 사물함이 몇 번이지?"],
};
const STEPS = [
  { conversation: "tour", text: "The demo user states a fact, and it becomes a memory.", next: "Correct it" },
  { conversation: "tour", text: "They correct it. The old version is kept, as superseded.", next: "Ask in a new chat" },
  { conversation: "tour-later", text: "The prompt has the new fact. The old one is under “Left out”, with the reason." },
];
const bar = document.getElementById("tour");
let running = null;

export function tourCard() {
  const buttons = Object.entries(SCRIPTS).map(([label, script], at) =>
    button(label, () => start(script), at ? { lang: "ko" } : { look: "primary", icon: "play" }),
  );
  const text = h("p.muted", "Three messages, sent as ", h("code", DEMO_USER), ". It needs no model.");
  return h("div.card.setting.invitation", h("div", h("h2", "Watch a correction replace a fact"), text), h("div.actions", buttons));
}

export function leaveTourUnlessAt(user) {
  if (user === DEMO_USER) return;
  running?.abort();
  bar.hidden = true;
}

async function start(script) {
  running?.abort();
  running = new AbortController();
  const api = userClient(DEMO_USER, running.signal);
  const used = (await api.get(["conversations"], { archived: "all", limit: 1 })).data.length > 0;
  const body = h("p", "This erases all that is stored of ", h("code", DEMO_USER), ", and of nobody else.");
  if (used && !(await ask({ title: "Start the tour again?", body, action: "Erase and start", danger: true, run: () => api.delete([]) }))) return;
  await step(api, script.map((content) => ({ content, key: randomId("tour") })), 0);
}

async function step(api, turns, at) {
  const [{ conversation, text, next }, { content, key }] = [STEPS[at], turns[at]];
  const reply = await api.post(["conversations", conversation, "turns"], { content }, { "Idempotency-Key": key });
  const end = () => leaveTourUnlessAt(null);
  const onward = button(next ?? "Finish", next ? () => step(api, turns, at + 1) : end, { look: "primary" });
  fill(bar, h("strong", `${at + 1} of ${STEPS.length}`), h("p", { role: "status" }, text), onward, next && iconButton("close", "End the tour", end));
  bar.hidden = false;
  onward.focus();
  go(toTurn(DEMO_USER, conversation, reply.plan.current_ids[0]));
}
