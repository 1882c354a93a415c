// The stretch of a conversation that is loaded. It grows at either end, or moves to any message.

import { orNull } from "../shared/api.js";
import { renderReplies } from "./markdown.js";

const PAGE = 40;

export class History {
  messages = [];
  hasEarlier = false;
  hasLater = false;
  /** Messages that were asked for and are not on the live branch, by id. Null for one that is not stored at all. */
  strays = new Map();
  #api;
  #path;
  #queue = Promise.resolve();

  constructor(api, conversation) {
    this.#api = api;
    this.#path = ["conversations", conversation, "messages"];
  }

  get last() {
    return this.messages.at(-1);
  }

  find(id) {
    return this.messages.find((message) => message.id === id);
  }

  /** Moves to the end. What is loaded stays, if it leads up to the newest page. */
  latest() {
    return this.#change(async () => {
      const fetched = (await this.#page({ latest: true, limit: PAGE + 1 })).data;
      const joint = fetched.length > PAGE ? this.messages.findIndex((message) => message.id === fetched[0].id) : -1;
      if (joint < 0) return { messages: fetched.slice(-PAGE), hasEarlier: fetched.length > PAGE, hasLater: false };
      return { messages: [...this.messages.slice(0, joint), ...fetched], hasLater: false };
    });
  }

  first() {
    return this.#change(async () => {
      const page = await this.#page({ limit: PAGE });
      return { messages: page.data, hasEarlier: false, hasLater: Boolean(page.next) };
    });
  }

  earlier() {
    return this.#change(async () => {
      const page = await this.#page({ before: this.messages[0].id, limit: PAGE });
      return { messages: [...page.data, ...this.messages], hasEarlier: Boolean(page.next) };
    });
  }

  later() {
    return this.#change(async () => {
      const page = await this.#page({ after: this.last.id, limit: PAGE });
      return { messages: [...this.messages, ...page.data], hasLater: Boolean(page.next) };
    });
  }

  around(id) {
    return this.#change(async () => {
      const before = await this.#page({ before: id, limit: PAGE / 2 }).catch(orNull);
      // Reading on from the message before, and not from this one, shows whether this one is on the live branch.
      const rest = await this.#page({ after: before?.data.at(-1)?.id, limit: PAGE });
      const messages = [...(before?.data ?? []), ...rest.data];
      if (messages.some((message) => message.id === id)) this.strays.delete(id);
      else this.strays.set(id, await this.#api.get(["messages", id]).catch(orNull));
      return { messages, hasEarlier: Boolean(before?.next), hasLater: Boolean(rest.next) };
    });
  }

  remove(id) {
    this.messages = this.messages.filter((message) => message.id !== id);
  }

  /** Whether the conversation still ends with the last message that is loaded. */
  async isCurrent() {
    return (await this.#page({ latest: true, limit: 1 })).data[0]?.id === this.last?.id;
  }

  #page(query) {
    return this.#api.get(this.#path, query);
  }

  /** Changes run one at a time, since each builds on what the one before it left. */
  #change(read) {
    const done = this.#queue.then(async () => {
      const change = await read();
      await renderReplies(change.messages.filter((message) => !this.find(message.id)), this.#api.signal);
      change.messages = change.messages.map((message) => this.find(message.id) ?? message);
      Object.assign(this, change);
    });
    this.#queue = done.catch(() => {});
    return done;
  }
}
