// Where a message is written. Its draft is kept for this user and conversation until it is sent.

import { client } from "../shared/api.js";
import { fill, h } from "../shared/dom.js";
import { sends } from "../shared/input.js";
import { kept } from "../shared/storage.js";

export function composerView(api, conversation, send) {
  const draft = kept(...api.storage, conversation, "draft");
  const input = h("textarea", { rows: 1, placeholder: "Write a message", "aria-label": "Message", oninput: () => draft.set(input.value), onkeydown });
  const submit = h("button.primary", "Send");
  const models = h("select.quiet", { "aria-label": "Model", hidden: true });
  const hint = h("span.muted.clipped", "Sends as ", h("strong", api.user));
  const element = h("form.composer", { onsubmit }, input, h("div.line", hint, models, submit));
  input.value = draft.get() ?? "";

  function write(text) {
    input.value = text;
    draft.set(text);
  }

  function onkeydown(event) {
    if (!sends(event)) return;
    event.preventDefault();
    element.requestSubmit();
  }

  async function onsubmit() {
    const typed = input.value;
    if (submit.disabled || !typed.trim()) return;
    await send(typed.trim());
    if (input.value.startsWith(typed)) write(input.value.slice(typed.length));
    input.focus();
  }

  // With no list, the server's own model answers, so a failure here needs no word.
  client(api.signal).get(["models"]).then(({ data }) => {
    fill(models, data.map(({ id }, at) => new Option(id, at ? id : ""))).hidden = data.length < 2;
  }, () => {});

  return {
    element,
    focus: () => input.focus(),
    model: () => models.value || undefined,
    allow: (allowed) => (submit.disabled = !allowed),
    putBack: (text) => write([text, input.value].filter(Boolean).join("\n\n")),
  };
}
