// Confirms, edits, rejects and forgets a memory.
//
// Each of these acts on the whole fact, whichever version is on the screen. So each reads the versions afresh, and
// shows the current one before it is replaced or deleted.

import { problem } from "../shared/api.js";
import { ask } from "../shared/dialog.js";
import { h, toast } from "../shared/dom.js";
import { badge } from "../shared/widgets.js";

/** Whether it still stands, as a fact or as a claim. */
export const isOpen = (memory) => ["active", "uncertain"].includes(memory.status);

export function memoryActions(api, changed) {
  const path = (memory, ...rest) => ["memories", memory.id, ...rest];
  const versionsOf = (memory) => api.get(path(memory, "versions"));

  /** The current fact that this memory would replace: another version of it, or what an uncertain claim corrects. */
  async function rivalOf(memory) {
    const disputed = memory.status === "uncertain" ? api.get(path(memory)).then(({ conflict_ids: ids }) => api.post(["look-up"], { ids })) : {};
    const [versions, others] = await Promise.all([versionsOf(memory), disputed]);
    return [...Object.values(others).map((each) => ({ ...each, otherFact: true })), ...versions].findLast((each) => each.status === "active" && each.id !== memory.id);
  }

  function done(text, result) {
    toast(text);
    changed(result?.id);
  }

  /** The user may go on chatting while a dialog is open. */
  async function requireStill(memory, rival) {
    if ((await rivalOf(memory))?.id !== rival?.id) refuse(memory);
  }

  function refuse(memory) {
    changed(memory.id);
    throw problem("changed", "This fact changed in the meantime, so nothing was done. Close this to see it as it is now.");
  }

  async function confirm(memory) {
    const rival = await rivalOf(memory);
    const run = async () => done("Confirmed.", await api.post(path(memory, "confirm")));
    if (!rival && isOpen(memory)) return run();
    const body = [rival && replacing(rival), h("p", "This becomes the current fact:"), list([memory])];
    const title = rival ? "Replace the current fact?" : "Restore this memory?";
    return ask({ title, body, action: rival ? "Replace" : "Restore", run: () => requireStill(memory, rival).then(run) });
  }

  async function edit(memory) {
    const rival = await rivalOf(memory);
    async function run(content) {
      await requireStill(memory, rival);
      done("Saved as a new version.", await api.patch(path(memory), { content }));
    }
    const body = rival ? replacing(rival) : h("p.muted", "It is saved as a new version, confirmed by the user.");
    return ask({ title: "Edit memory", body, field: { label: "Text of the memory", value: memory.content, lines: 3 }, action: "Save", run });
  }

  function reject(memory) {
    const body = [list([memory]), h("p", "It stays on record as wrong, and leaves every prompt. No older version returns.")];
    const run = async () => done("Rejected.", await api.post(path(memory, "reject")));
    return ask({ title: "Reject this memory?", body, action: "Reject", run });
  }

  async function forget(memory) {
    const read = () => api.get(path(memory, "would-forget"));
    const doomed = (await read()).toReversed();
    const alsoCurrent = doomed.some((each) => each.status === "active" && each.id !== memory.id);
    const body = [
      h("p", alsoCurrent ? "Forgetting covers every version of the fact, the current one too:" : "This is deleted, and no model is shown it again:"),
      list(doomed),
      h("p.muted", "The messages stay in their conversations. This cannot be undone."),
    ];
    async function run() {
      if (summary(await read()) !== summary(doomed)) refuse(memory);
      done("Forgotten.", await api.delete(path(memory)));
    }
    return ask({ title: alsoCurrent ? "Forget the current fact too?" : "Forget this memory?", body, action: "Forget for good", danger: true, run });
  }

  return { confirm, edit, reject, forget };
}

const summary = (memories) => memories.map(({ id, status }) => `${id} ${status}`).sort().join();
const list = (memories) => h("ul.card.affected", memories.map((memory) => h("li", h("span.text", memory.content), badge(memory.status))));
const replacing = (rival) => [
  h("p", rival.otherFact ? "This conflicts with a current fact, and may replace it:" : "This replaces the current version:"),
  list([rival]),
];
