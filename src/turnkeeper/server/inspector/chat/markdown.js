// Has the server render replies' Markdown. This is the only place where a string is read as HTML.

import { client } from "../shared/api.js";
import { h } from "../shared/dom.js";

// The server's limit for one request. A longer reply is shown as plain text.
const MOST_CHARACTERS = 100_000;

/** Gives each assistant's message an `html` field. If that fails, the message is still shown, as text. */
export async function renderReplies(messages, signal) {
  const batches = [];
  let room = 0;
  for (const message of messages) {
    if (message.role !== "assistant" || !message.text || message.text.length > MOST_CHARACTERS) continue;
    if (message.text.length > room) {
      batches.push([]);
      room = MOST_CHARACTERS;
    }
    batches.at(-1).push(message);
    room -= message.text.length;
  }
  const render = async (batch) => {
    const { html } = await client(signal).post(["markdown"], { texts: batch.map((message) => message.text) });
    batch.forEach((message, at) => (message.html = html[at]));
  };
  await Promise.allSettled(batches.map(render));
}

export function bodyOf(message) {
  if (!message.html) return h("div.body.text", message.text);
  return Object.assign(h("div.body.markdown"), { innerHTML: message.html });
}
