// Three panes: a user's conversations, the open one, and the prompt behind the chosen turn.

import { replace, toTurn } from "../shared/address.js";
import { userClient } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { loader, outlet } from "../shared/views.js";
import { empty } from "../shared/widgets.js";
import { conversationList, newConversationButton } from "./list.js";
import { threadView } from "./thread.js";

export function chatWorkspace(api, key) {
  const list = conversationList(api);
  const open = h("div.opened");
  const show = outlet(open, api.signal);
  const element = h("div.workspace", list.element, open);
  const nothingOpen = () => ({
    element: empty("chat", "Choose a conversation", "Each reply opens beside the prompt that produced it.", newConversationButton(api.user)),
  });

  function update({ tab, path }) {
    if (tab !== "messages" || !path.length) return openConversation(path);
    element.dataset.pane = "thread";
    return show([tab, path[0]], (signal) => findMessage(userClient(api.user, signal), path[0]));
  }

  function openConversation([conversation, , message]) {
    // A narrow window shows only the innermost pane that the address names.
    element.dataset.pane = message ? "prompt" : conversation ? "thread" : "list";
    list.mark(conversation);
    show([conversation], conversation ? (signal) => threadView(api.user, conversation, key, list, signal) : nothingOpen, message);
  }

  return { element, update };
}

/** A message's id is enough to open it, since the server knows its conversation. */
function findMessage(api, id) {
  const element = h("div.finding");
  loader(element)(async () => replace(toTurn(api.user, (await api.get(["messages", id])).conversation_id, id)));
  return { element };
}
