// One user's tabs.

import { chatWorkspace } from "../chat/workspace.js";
import { memoriesPage } from "../memories/page.js";
import { address, toUser } from "../shared/address.js";
import { userClient } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { words } from "../shared/format.js";
import { icon } from "../shared/icons.js";
import { outlet } from "../shared/views.js";
import { privacyPage } from "./privacy.js";
import { usagePage } from "./usage.js";
import { avatar, demoBadge } from "./users.js";

const VIEWS = { conversations: chatWorkspace, memories: memoriesPage, usage: usagePage, privacy: privacyPage };
const TABS = { conversations: "chat", memories: "memory", usage: "chart", privacy: "shield" };

export function userPage(key, user, signal) {
  const body = h("div.fills");
  const show = outlet(body, signal);
  const tabs = Object.entries(TABS).map(([name, picture]) =>
    h("a", { href: toUser(user, name), "data-tab": name }, icon(picture), words(name)),
  );

  function update({ path: [tab, ...path], query }) {
    const name = Object.hasOwn(VIEWS, tab) ? tab : "conversations";
    for (const link of tabs) link.ariaCurrent = link.dataset.tab === name ? "page" : null;
    show(name, (inner) => VIEWS[name](userClient(user, inner), key), { tab, path, query });
  }

  const trail = key.user_id === null && [h("a.muted", { href: address(["users"]) }, "Users"), h("span.slash", "/")];
  const who = h("div.who", trail, avatar(user), h("h1", user), demoBadge(user));
  return { element: h("div.fills", h("div.user-bar", who, h("nav.tabs", { "aria-label": "User" }, tabs)), body), update };
}
