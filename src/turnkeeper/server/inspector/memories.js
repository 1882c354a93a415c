// What is remembered of a user, the evidence for it, and their say over it.

import { call, everyPage, id } from "./api.js";
import { badge, fill, h, when } from "./dom.js";

const STATUSES = ["active", "uncertain", "superseded", "rejected", "hidden", "all"];
const AT_ONCE = 100;

export async function memoriesPage() {
  const list = h("ul.memories", { "aria-label": "Memories", tabindex: -1 });
  const status = h("select", { "aria-label": "Status", onchange: () => load() }, STATUSES.map((name) => new Option(name)));
  const fact = h("input", { placeholder: "Add a fact", "aria-label": "New fact", required: "", maxlength: 4000 });

  async function load(most = AT_ONCE) {
    const found = (await everyPage(`memories?status=${status.value}`)).reverse();
    const more = found.length > most && h("li", {}, h("button", { onclick: () => load(most + AT_ONCE) }, "Show more"));
    const cards = found.slice(0, most).map((memory) => card(memory, () => load(most).then(() => list.focus())));
    fill(list, found.length ? [cards, more] : h("li.muted", {}, "Nothing here yet."));
  }

  async function remember() {
    await call("POST", "memories", { content: fact.value });
    [fact.value, status.value] = ["", "active"];
    await load();
  }

  await load();
  const adding = h("form.bar", { onsubmit: remember }, fact, h("button", {}, "Remember"), status);
  return h("section.page", {}, h("h1", {}, "Memories"), adding, list);
}

function card(memory, reload) {
  const path = `memories/${id(memory.id)}`;
  const act = (...request) => call(...request).then(reload);
  const content = h("p.text.content", {}, memory.content);
  const actions = h("div.actions");
  const evidence = h("div");

  function offer() {
    const confirmed = memory.method === "user-confirmed" && memory.status === "active";
    fill(content, memory.content);
    fill(
      actions,
      !confirmed && h("button", { onclick: () => act("POST", `${path}/confirm`) }, "Confirm"),
      h("button", { onclick: edit }, "Edit"),
      h("button.danger", { onclick: forget }, "Forget"),
    );
  }

  function edit() {
    const text = h("textarea", { "aria-label": "Text of the memory", rows: 2 }, memory.content);
    const save = h("button.primary", { onclick: () => act("PATCH", path, { content: text.value }) }, "Save");
    fill(actions, save, h("button", { onclick: offer }, "Cancel"));
    fill(content, text).firstChild.focus();
  }

  function forget() {
    const sure = h("button.danger", { onclick: () => act("DELETE", path) }, "Forget every version");
    fill(actions, sure, h("button", { onclick: offer }, "Keep")).lastChild.focus();
  }

  async function showEvidence() {
    const [sources, versions] = await Promise.all(["sources", "versions"].map((part) => call("GET", `${path}/${part}`)));
    const row = (text, reason, ...meta) => h("li", { "data-reason": reason }, h("p.text", {}, text), h("p.meta", {}, meta));
    fill(
      evidence,
      h("h3", {}, "Sources"),
      sources.length
        ? h("ul.rows", {}, sources.map((each) => row(each.text.slice(0, 1000), null, badge(each.role), when(each.at))))
        : h("p.muted", {}, "It cites no message: someone vouched for it."),
      h("h3", {}, "Versions"),
      h("ul.rows", {}, versions.reverse().map((each) => row(each.content, each.status, badge(each.status), when(each.created_at)))),
    );
  }

  offer();
  const facts = [memory.type, `${memory.scope} scope`, memory.method, `confidence ${memory.confidence}`, when(memory.updated_at)];
  return h(
    "li.card",
    {},
    content,
    h("p.meta", {}, badge(memory.status), memory.reason && memory.reason !== memory.status && badge(memory.reason), facts.join(" · ")),
    memory.quote && h("blockquote.text", {}, memory.quote),
    h("details", { ontoggle: showEvidence }, h("summary", {}, "Sources and versions"), evidence),
    actions,
  );
}
