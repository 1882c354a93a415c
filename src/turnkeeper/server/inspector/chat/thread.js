// One conversation: its messages, the turn under way, and the prompt of the chosen turn.

import { replace, toConversation, toTurn } from "../shared/address.js";
import { orNull, userClient } from "../shared/api.js";
import { isAsking } from "../shared/dialog.js";
import { arrange, fill, h, toast } from "../shared/dom.js";
import { failure } from "../shared/views.js";
import { button } from "../shared/widgets.js";
import { composerView } from "./composer.js";
import { History } from "./history.js";
import { messageView } from "./message.js";
import { note } from "./outcome.js";
import { promptPane } from "./prompt.js";
import { threadHeader } from "./thread-header.js";
import { turnRunner } from "./turns.js";

export function threadView(user, id, key, list, signal) {
  const api = userClient(user, signal);
  const history = new History(api, id);
  const prompt = promptPane(api, id, key);
  const composer = composerView(api, id, (text) => turns.send(text));
  const turns = turnRunner(api, id, history, composer, { refresh, follow, toEnd, replied });
  const rows = new WeakMap();
  const [head, notice, log] = [h("div.pane-head"), h("div.notice"), h("ol.log", { "aria-label": "Messages", "data-list": true })];
  const above = h("div.paging", { hidden: true }, button("Earlier messages", earlier), button("First message", first, { look: "quiet" }));
  const below = h("div.paging", { hidden: true }, button("Later messages", later), button("Latest message", latest, { look: "quiet" }));
  const scroller = h("div.scroll.messages", { tabindex: -1 }, above, log, below, turns.element);
  let details = null;
  /** The message in the address. With none, the prompt is the last turn's. */
  let chosen;
  let opened = false;

  function toEnd() {
    scroller.scrollTop = scroller.scrollHeight;
  }

  /** Makes a change, and follows it down only if the reader was already at the end. */
  function follow(change) {
    const atEnd = !history.hasLater && scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 8;
    change();
    if (atEnd) toEnd();
  }

  function changed(fresh) {
    if (fresh || details) list.changed(fresh);
    details = fresh;
    fill(head, threadHeader(api, id, details, { changed, reload: turns.settle }));
  }

  async function load(messages) {
    changed((await Promise.all([api.get(["conversations", id]).catch(orNull), messages]))[0]);
  }

  async function refresh() {
    await load(history.latest());
    follow(render);
    return details;
  }

  function render() {
    const actions = { edit: turns.edit, regenerate: turns.regenerate, erase };
    const row = (message) => rows.get(message) ?? rows.set(message, messageView(message, toTurn(user, id, message.id), actions)).get(message);
    arrange(log, history.messages.map(row));
    log.toggleAttribute("data-ends", !history.hasLater);
    [above.hidden, below.hidden, turns.element.hidden] = [!history.hasEarlier, !history.hasLater, history.hasLater];
    const marked = chosen ?? history.last?.id;
    for (const item of log.children) item.ariaCurrent = item.dataset.id === marked ? "true" : null;
    const [stray, running] = [history.strays.get(chosen), details?.last_turn === "running"];
    fill(notice, stray !== undefined && strayNote(stray));
    if (stray !== undefined) prompt.show(stray, running);
    // Paging away from the chosen message leaves its prompt in place.
    else if (!chosen || history.find(chosen)) prompt.show(replyTo(history.messages, marked), running);
  }

  async function earlier() {
    const anchor = log.firstElementChild;
    await history.earlier();
    const { top } = anchor.getBoundingClientRect();
    render();
    scroller.scrollTop += anchor.getBoundingClientRect().top - top;
  }

  async function later() {
    await history.later();
    render();
    if (!history.hasLater) await turns.resume(details);
  }

  async function first() {
    await history.first();
    render();
    scroller.scrollTop = 0;
  }

  async function latest() {
    await refresh();
    toEnd();
    await turns.resume(details);
  }

  /** A reply that was asked for here takes over the prompt pane from whichever turn was chosen, unless that would close a dialog. */
  function replied() {
    if (chosen && !signal.aborted && !isAsking()) replace(toConversation(user, id));
  }

  async function erase(message) {
    await api.delete(["messages", message.id]);
    toast("The message was erased.");
    history.remove(message.id);
    prompt.forget();
    list.erased();
    if (chosen === message.id) replace(toConversation(user, id));
    await load();
    render();
    await turns.resume(details);
  }

  async function update(message) {
    chosen = message;
    const known = opened && (!message || history.find(message));
    try {
      if (!known) await load(message ? history.around(message) : history.latest());
      render();
      const row = message && log.querySelector("[aria-current]");
      if (row) row.scrollIntoView({ block: known ? "nearest" : "center" });
      else if (!opened) toEnd();
      if (!opened && !details) composer.focus();
      opened = true;
      if (!known) await turns.resume(details);
    } catch (error) {
      fill(notice, failure(error, () => update(chosen)));
    }
  }

  const thread = h("section.pane.thread", { "aria-label": "Conversation" }, head, notice, scroller, composer.element);
  return { element: [thread, prompt.element], update };
}

/** A message's own turn may since have been regenerated, so its prompt is that of the reply which now follows it. */
function replyTo(messages, id) {
  const at = messages.findIndex((message) => message.id === id);
  return messages[at]?.role !== "assistant" && messages[at + 1]?.role === "assistant" ? messages[at + 1] : messages[at];
}

function strayNote(message) {
  if (!message) return note("warn", "That message is not stored", "It may have been erased.");
  return note("warn", "That message is not in this conversation's live branch", h("span.text", message.text));
}
