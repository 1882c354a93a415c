// Answers a privacy request: download a user's data, erase what they asked to have forgotten, or erase them.

import { address, go, toMessage } from "../shared/address.js";
import { lost } from "../shared/api.js";
import { ask } from "../shared/dialog.js";
import { h, toast } from "../shared/dom.js";
import { plural, when } from "../shared/format.js";
import { discard } from "../shared/storage.js";
import { loader } from "../shared/views.js";
import { button, heading } from "../shared/widgets.js";

export function privacyPage(api, key) {
  const requests = h("div");
  const load = loader(requests);
  const update = () => load(forgetRequests);

  async function download() {
    const file = await (await api.request("GET", ["export"])).blob().catch(lost);
    const link = h("a", { href: URL.createObjectURL(file), download: `${api.user}.jsonl` });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  }

  async function forgetRequests() {
    const found = await api.get(["forget-requests"]);
    const body = h("p", `What ${plural(found.length, "request")} hid is erased for good, with the replies that repeat it.`);
    const run = () => api.delete(["forget-requests"]).then(update);
    const erase = () => ask({ title: "Erase what was forgotten?", body, action: "Erase", danger: true, run });
    const text = found.length
      ? "The user asked for these in a chat. No model sees them, but they are still stored."
      : "None is waiting. When the user asks in a chat to have something forgotten, it is listed here.";
    const list = found.length > 0 && h("ul.requests", { "aria-label": "Requests to forget" }, found.map(request));
    return setting("Requests to forget", text, list && button("Erase for good", erase, { look: "risky" }), list);
  }

  const request = ({ at, memory_ids: memories, message_ids: messages }) =>
    h(
      "li",
      when(at),
      h("span.muted", `${plural(memories.length, "memory", "memories")}, ${plural(messages.length, "message")}`),
      messages.map((id, index) => h("a", { href: toMessage(api.user, id) }, `Message ${index + 1}`)),
    );

  async function eraseUser() {
    await api.delete([]);
    discard(...api.storage);
    toast(`${api.user} was erased.`);
    go(address(["users"]));
  }

  const lostWith = `Every conversation, memory and key of this user${key.user_id === null ? "" : ", the one you are using too"}.`;
  const confirmErasure = () =>
    ask({
      title: `Erase ${api.user}?`,
      body: h("p", `${lostWith} This cannot be undone.`),
      field: { label: "Type the user's id to confirm", mustBe: api.user },
      action: "Erase user",
      danger: true,
      run: eraseUser,
    });

  const page = h(
    "section.page",
    heading("Privacy", "A single conversation or message is erased from the conversation itself."),
    setting("Download", "All that is stored of this user, as JSON Lines.", button("Download data", download, { icon: "download" })),
    requests,
    setting("Erase this user", `${lostWith} Backups are out of reach.`, button("Erase user", confirmErasure, { look: "risky", icon: "erase" })),
  );
  return { element: h("div.scroll", page), update };
}

const setting = (title, text, action, more) => h("div.card.setting", h("div", h("h2", title), h("p.muted", text), more), action);
