// Runs a conversation's turns, and shows how the last one stands.
//
// Whatever ends a turn, what is shown next is read from the server.

import { events, problem, unreachable } from "../shared/api.js";
import { fill, h, report } from "../shared/dom.js";
import { liveReply } from "./live-reply.js";
import { roleView } from "./message.js";
import { outboxOf } from "./outbox.js";
import { outcomeView } from "./outcome.js";

const MOST_RECONNECTS = 3;

/** `thread` has `refresh`, which reads the conversation again, `follow`, which keeps the scroll, and `replied`. */
export function turnRunner(api, conversation, history, composer, thread) {
  const path = (last) => ["conversations", conversation, last];
  const outbox = outboxOf(api, conversation, history);
  const { arrived } = outbox;
  const element = h("div.tail");
  let busy = false;
  /** Counts the replies that began to be read. What was fetched before one began must not replace it. */
  let reads = 0;

  function show(nowBusy, ...content) {
    busy = nowBusy;
    composer.allow(!busy);
    thread.follow(() => fill(element, content));
  }

  function requireIdle() {
    if (busy) throw problem("conversation_busy", "A reply is being written. Wait for it, or stop it.");
  }

  function begin(kind, text, fields) {
    requireIdle();
    post(outbox.requestFor(kind, text, { model: composer.model(), ...fields }));
  }

  function post(request) {
    outbox.set(request);
    const open = () => api.request("POST", path("turns"), { body: request.body, headers: { "Idempotency-Key": request.key } });
    read(open, request).catch(report);
    thread.toEnd();
  }

  async function read(open, request, reconnects = 0) {
    reads++;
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

  /** `refreshed` runs only if the conversation could be read, and before its outcome is shown. */
  async function settle(outcome = {}, refreshed) {
    const before = reads;
    let details;
    try {
      details = await thread.refresh();
    } catch (error) {
      return error.name === "AbortError" || reads !== before || showOutcome({ error, offline: true });
    }
    if (reads !== before) return null;
    refreshed?.();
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
    const before = reads;
    // A notice, or a reply that was stopped before its first word, is not in the history. Only its turn can tell.
    if (details?.last_turn === "done" && isUnanswered() && !outcome.reply) outcome.reply = await stream().then(replyIn, () => null);
    return reads !== before || showOutcome({ ...outcome, failed: details?.last_turn === "failed" });
  }

  const isUnanswered = () => ["user", "tool"].includes(history.last?.role) && !history.hasLater;

  function showOutcome(outcome) {
    const request = outbox.get();
    const actions = { resend: () => resend(request), discard: () => discard(request), reload: () => settle(), retry: () => atTheEnd("retry", null) };
    const pending = request?.text && !arrived(request) ? pendingView(request.text) : null;
    show(false, pending, outcomeView({ ...outcome, request, unanswered: isUnanswered() }, actions));
  }

  /** Only the server can tell whether it arrived. If it did, putting its text back would invite a second turn. */
  const discard = (request) =>
    settle({}, () => {
      if (outbox.get()?.key !== request.key) return;
      outbox.set(null);
      if (request.kind === "send" && !arrived(request)) composer.putBack(request.text);
    });

  async function resend(request) {
    const safe = request.kind === "send" || (await history.isCurrent());
    requireIdle();
    if (safe) return post(request);
    await settle();
    // What was not on the screen may be this request's own turn.
    if (!arrived(request)) throw overtaken();
    return null;
  }

  /** These replace or answer whatever ends the conversation, so that must be what is on the screen. */
  async function atTheEnd(kind, text, fields) {
    requireIdle();
    if (await history.isCurrent()) return begin(kind, text, fields);
    if (!busy) await settle();
    throw overtaken();
  }

  return {
    element,
    resume: (details) => busy || resume(details),
    settle: () => busy || settle(),
    // Typing an unanswered message again asks for its reply, and does not store it twice.
    send: (text) => (isUnanswered() && history.last.text === text ? atTheEnd("retry", null) : begin("send", text)),
    edit: (message, text) => atTheEnd("edit", text, { replaces: message.id }),
    regenerate: () => atTheEnd("regenerate", null, { regenerate: true }),
  };
}

const overtaken = () =>
  problem("turn_overtaken", "The conversation has moved on from what was on the screen. Its newest messages are now shown, and nothing was changed.");

const pendingView = (text) => h("div.message.pending", { "data-role": "user" }, h("div.byline", roleView("user")), h("div.body.text", text));

async function replyIn(response) {
  return (await Array.fromAsync(events(response))).find(([name]) => name === "reply")?.[1];
}
