// Three panes: a user's conversations, the open one, and the prompt behind the chosen turn.

import { h } from "../shared/dom.js";
import { outlet } from "../shared/views.js";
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

  function update({ path: [conversation, , message] }) {
    // A narrow window shows only the innermost pane that the address names.
    element.dataset.pane = message ? "prompt" : conversation ? "thread" : "list";
    list.mark(conversation);
    show([conversation], conversation ? (signal) => threadView(api.user, conversation, key, list, signal) : nothingOpen, message);
  }

  return { element, update };
}
