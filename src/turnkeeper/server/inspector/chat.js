// A conversation, with the plan of the chosen turn beside it.

import { call, events, id, ofUser, request, session } from "./api.js";
import { fill, h } from "./dom.js";
import { planView } from "./plan.js";

const SHOWN = 200;
// A fact, its correction, and a question that is asked in another conversation.
const TOURS = {
  "Show me": ["I live in Seoul.", "Actually, I moved to Busan.", "Where do I live?"],
  "한국어로 보기": ["내 사물함은 12번이야.", "사물함은 이제 40번이야.", "내 사물함이 몇 번이지?"],
};
const NO_MODEL = "No model is set. The plan shows what one would see.";

const random = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);
const here = (path) => `conversations/${id(session.conversation)}/${path}`;
const pause = () => new Promise((resolve) => setTimeout(resolve, 900));

export async function chatPage() {
  const picker = h("select", { "aria-label": "Conversation", onchange: () => open(picker.value) });
  const log = h("ol.log", { "aria-label": "Messages", "aria-live": "polite" });
  const plan = h("aside.plan", { "aria-label": "Plan" });
  const input = h("textarea", { rows: 1, placeholder: "Write a message", "aria-label": "Message" });
  const button = h("button.primary", {}, "Send");
  let running = false;

  async function choose(item, messageId) {
    for (const other of log.children) other.ariaCurrent = other === item ? "true" : null;
    const view = await planView(messageId);
    if (item.ariaCurrent) fill(plan, view);
  }

  function add(role, text, messageId) {
    const choice = () => item.dataset.id && choose(item, item.dataset.id);
    const item = h(`li.${role}`, { "data-id": messageId }, h("button.bubble", { onclick: choice }, text));
    log.querySelector(".welcome")?.remove();
    log.append(item);
    item.scrollIntoView({ block: "nearest" });
    return item;
  }

  async function open(conversation) {
    const known = (await call("GET", "conversations?limit=200")).data.map((each) => each.id);
    session.conversation = conversation ?? known[0] ?? `chat_${random()}`;
    fill(picker, [...new Set([session.conversation, ...known])].map((each) => new Option(each, each)));
    const messages = (await call("GET", here(`messages?latest=true&limit=${SHOWN}`))).data;
    fill(log, messages.length ? [] : welcome(tour));
    fill(plan, h("h2", {}, "Plan"), h("p.muted", {}, "Each turn's prompt is explained here."));
    const items = messages.map((each) => add(each.role, each.text || callsOf(each.raw), each.id));
    if (items.length) await choose(items.at(-1), messages.at(-1).id);
  }

  async function send(text) {
    const asked = add("user", text);
    const answer = add("assistant", "");
    [running, button.textContent, picker.disabled] = [true, "Stop", true];
    try {
      const body = { content: text, stream: true };
      const response = await request("POST", ofUser(here("turns")), body, { "Idempotency-Key": random() });
      for await (const [name, data] of events(response)) {
        if (name === "error") throw new Error(data.detail);
        if (name === "text") answer.firstChild.append(data.text);
        if (name === "reply") {
          answer.classList.toggle("notice", data.notice);
          fill(answer.firstChild, data.notice ? NO_MODEL : data.text || callsOf(data.message));
          asked.dataset.id = answer.dataset.id = data.id;
          await choose(answer, data.id);
        }
        log.scrollTop = log.scrollHeight;
      }
    } catch (error) {
      for (const item of [asked, answer]) item.remove();
      input.value ||= text;
      throw error;
    } finally {
      [running, button.textContent, picker.disabled] = [false, "Send", false];
    }
  }

  // As a user of its own where the key allows, so that nobody real is told they live in Busan.
  async function tour([fact, correction, question]) {
    const user = document.getElementById("user");
    if (!user.disabled) user.value = session.user = `visitor_${random().slice(0, 4)}`;
    await open(`tour_${random().slice(0, 4)}`);
    for (const text of [fact, correction]) await send(text).then(pause);
    session.conversation = `later_${random().slice(0, 4)}`;
    picker.prepend(new Option(session.conversation, session.conversation, true, true));
    log.append(h("li.divider", {}, "Later, in a new conversation"));
    await send(question);
  }

  function submit() {
    if (running) return call("POST", here("cancel"));
    const text = input.value.trim();
    input.value = "";
    return text && send(text);
  }

  input.addEventListener("keydown", (event) => {
    // Enter also ends a Korean syllable that is being composed.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (!running) input.form.requestSubmit();
  });
  await open(session.conversation);
  requestAnimationFrame(() => (log.scrollTop = log.scrollHeight));
  const another = h("button", { onclick: () => running || open(`chat_${random()}`) }, "New chat");
  const composer = h("form.composer", { onsubmit: submit }, input, button);
  return h("div.workspace", {}, h("section.chat", { "aria-label": "Chat" }, h("div.bar", {}, picker, another), log, composer), plan);
}

function welcome(tour) {
  return h(
    "li.welcome",
    {},
    h("h1", {}, "Watch a correction replace a fact"),
    h("p.muted", {}, "State a fact, correct it, and ask about it in a new conversation. It needs no model."),
    h("div.actions", {}, Object.entries(TOURS).map(([label, texts], at) => h(at ? "button" : "button.primary", { onclick: () => tour(texts) }, label))),
  );
}

const callsOf = (message) => (message.tool_calls ?? []).map((call) => `${call.function?.name}(…)`).join(" ") || "(no text)";
