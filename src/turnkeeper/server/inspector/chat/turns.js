// Runs a conversation's turns, and shows how the last one stands.
//
// A request is kept in this tab, with its idempotency key, until the server is seen to have it. So a retry, even after
// a reload, can never make a second turn. Whatever ends a turn, what is shown next is read from the server.

import { events, problem, randomId, unreachable } from "../shared/api.js";
import { fill, h, report } from "../shared/dom.js";
import { kept } from "../shared/storage.js";
import { liveReply } from "./live-reply.js";
import { roleView } from "./message.js";
import { outcomeView } from "./outcome.js";

const MOST_RECONNECTS = 3;

/** `thread` has `refresh`, which reads the conversation again, `follow`, which keeps the scroll, and `replied`. */
export function turnRunner(api, conversation, history, composer, thread) {
  const path = (last) => ["conversations", conversation, last];
  const outbox = kept(...api.storage, conversation, "outbox");
  const element = h("div.tail");
  let busy = false;

  function show(nowBusy, ...content) {
    busy = nowBusy;
    composer.allow(!busy);
    thread.follow(() => fill(element, content));
  }

  function requireIdle() {
    if (busy) throw problem("conversation_busy", "A reply is being written. Wait for it, or stop it.");
  }

  /** The server has a message if it has its id, and has answered if the conversation has a new end. */
  const arrived = (request) => (request.text ? Boolean(history.find(request.key)) : history.last?.id !== request.tail);

  function begin(kind, text, fields) {
    requireIdle();
    const waiting = outbox.get();
    const same = waiting?.kind === kind && waiting.text === text && waiting.body.replaces === fields?.replaces;
    if (waiting?.text && !same) throw problem("unsent", "An earlier message was not sent. Retry it or discard it first.");
    const key = randomId("msg");
    const content = text ? [{ role: "user", content: text, id: key }] : null;
    const body = { content, stream: true, model: composer.model(), ...fields };
    post(same ? waiting : { kind, text, key, body, tail: history.last?.id });
  }

  function post(request) {
    outbox.set(request);
    const open = () => api.request("POST", path("turns"), { body: request.body, headers: { "Idempotency-Key": request.key } });
    read(open, request).catch(report);
    thread.toEnd();
  }

  async function read(open, request, reconnects = 0) {
    const live = liveReply(() => api.post(path("cancel")));
    const pending = request?.text && !arrived(request) ? pendingView(request.text) : null;
    const outcome = { reconnects };
    show(true, pending, live.element);
    try {
      for await (const [name, data] of events(await open())) {
        if (name === "error") throw problem(data.code, data.detail);
        if (name === "reply") outcome.reply = data;
        else thread.follow(() => live.hear(data.text));
        if (name === "start" && request) await thread.refresh().then(() => pending?.remove());
      }
      if (!outcome.reply) throw unreachable();
      if (request) outbox.set(null);
    } catch (error) {
      if (error.name === "AbortError") return;
      outcome.error = error;
    } finally {
      live.end();
    }
    await settle(outcome);
    if (request && outcome.reply) thread.replied();
  }

  async function settle(outcome = {}) {
    let details;
    try {
      details = await thread.refresh();
    } catch (error) {
      return error.name === "AbortError" || showOutcome({ error, offline: true });
    }
    return resume(details, outcome);
  }

  /** Picks up the conversation as `details` describe it: reads its running turn, or says how the last one ended. */
  async function resume(details, { reconnects = 0, ...outcome } = {}) {
    // Someone who is reading further up is not taken to the end.
    if (history.hasLater) return show(false);
    const [request, running] = [outbox.get(), details?.last_turn === "running"];
    // An edit that fails is undone, so it is kept until its turn has ended.
    if (request && arrived(request) && !(running && request.kind === "edit")) outbox.set(null);
    const stream = () => api.request("GET", path("stream"));
    if (running && reconnects < MOST_RECONNECTS) return void read(stream, null, reconnects + 1).catch(report);
    if (running) return showOutcome({ error: outcome.error ?? unreachable(), offline: true });
    // A notice, or a reply that was stopped before its first word, is not in the history. Only its turn can tell.
    if (details?.last_turn === "done" && isUnanswered() && !outcome.reply) outcome.reply = await stream().then(replyIn, () => null);
    return showOutcome({ ...outcome, failed: details?.last_turn === "failed" });
  }

  const isUnanswered = () => ["user", "tool"].includes(history.last?.role) && !history.hasLater;

  function showOutcome(outcome) {
    const request = outbox.get();
    const discard = () => {
      outbox.set(null);
      if (request.kind === "send") composer.putBack(request.text);
      return settle();
    };
    const actions = { resend: () => post(request), discard, reload: () => settle(), retry: () => atTheEnd("retry") };
    const pending = request?.text && !arrived(request) ? pendingView(request.text) : null;
    show(false, pending, outcomeView({ ...outcome, request, unanswered: isUnanswered() }, actions));
  }

  /** These act on whatever ends the conversation, so that must be what is on the screen. */
  async function atTheEnd(kind, fields) {
    requireIdle();
    if (await history.isCurrent()) return begin(kind, null, fields);
    await settle();
    throw problem("turn_overtaken", "The conversation has moved on. Its newest messages are now shown, and nothing was changed.");
  }

  return {
    element,
    resume: (details) => busy || resume(details),
    settle: () => busy || settle(),
    // Typing an unanswered message again asks for its reply, and does not store it twice.
    send: (text) => (isUnanswered() && history.last.text === text ? begin("retry", null) : begin("send", text)),
    edit: (message, text) => begin("edit", text, { replaces: message.id }),
    regenerate: () => atTheEnd("regenerate", { regenerate: true }),
  };
}

const pendingView = (text) => h("div.message.pending", { "data-role": "user" }, h("div.byline", roleView("user")), h("div.body.text", text));

async function replyIn(response) {
  return (await Array.fromAsync(events(response))).find(([name]) => name === "reply")?.[1];
}
