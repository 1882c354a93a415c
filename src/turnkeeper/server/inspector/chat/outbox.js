// A conversation's request for a turn, kept in this tab with its idempotency key until the server is seen to have it.
// So a retry, even after a reload, can never make a second turn.

import { problem, randomId } from "../shared/api.js";
import { kept } from "../shared/storage.js";

export function outboxOf(api, conversation, history) {
  const { get, set } = kept(...api.storage, conversation, "outbox");

  /** The request that is waiting, if it asks for the same, or else a new one. */
  function requestFor(kind, text, fields) {
    const waiting = get();
    if (waiting?.kind === kind && waiting.text === text && waiting.body.replaces === fields.replaces) return waiting;
    if (waiting?.text) throw problem("unsent", "An earlier message was not sent. Retry it or discard it first.");
    const key = randomId("msg");
    const content = text ? [{ role: "user", content: text, id: key }] : null;
    return { kind, text, key, body: { content, stream: true, ...fields }, tail: history.last?.id };
  }

  /** The server has a message if it has its id, and has answered if the conversation has a new end. */
  const arrived = (request) => (request.text ? Boolean(history.find(request.key)) : history.last?.id !== request.tail);

  return { get, set, requestFor, arrived };
}
