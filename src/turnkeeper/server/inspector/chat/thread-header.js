// A conversation's title, and what can be done to the whole of it.

import { go, toUser } from "../shared/address.js";
import { ask } from "../shared/dialog.js";
import { h, toast } from "../shared/dom.js";
import { discard } from "../shared/storage.js";
import { badge, iconButton, iconLink } from "../shared/widgets.js";
import { titleOf } from "./list.js";

/** `details` is null until the conversation's first message. `changed` is given the new details. */
export function threadHeader(api, id, details, { changed, reload }) {
  const path = ["conversations", id];
  const back = iconLink("back", "Back to conversations", toUser(api.user, "conversations"), ".back");
  if (!details) return [back, h("div.title", h("h2.clipped", "New conversation"), h("code.muted.clipped", id))];

  const change = (fields) => api.patch(path, fields).then(changed);
  const rename = () =>
    ask({ title: "Rename conversation", field: { label: "Title", value: details.title }, action: "Rename", run: (title) => change({ title }) });

  async function erase() {
    await api.delete(path);
    discard(...api.storage, id);
    toast("The conversation was erased.");
    changed(null);
    go(toUser(api.user, "conversations"));
  }

  const body = h("p", `“${titleOf(details)}” is erased, with the memories and summaries that came from it. This cannot be undone.`);
  const labels = Object.entries({ project: details.project, agent: details.agent, ...details.metadata }).filter(([, value]) => value != null);
  const about = [id, ...labels.map(([name, value]) => `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`)].join(" · ");
  return [
    back,
    h("div.title", h("h2.clipped", titleOf(details)), h("code.muted.clipped", { title: about }, about)),
    details.archived && badge("archived"),
    iconButton("again", "Check for new messages", reload),
    iconButton("edit", "Rename conversation", rename),
    iconButton("archive", details.archived ? "Unarchive" : "Archive", () => change({ archived: !details.archived })),
    iconButton("erase", "Erase conversation", () => ask({ title: "Erase this conversation?", body, action: "Erase conversation", danger: true, run: erase })),
  ];
}
