// Asks before something is changed.

import { fill, h, report } from "./dom.js";
import { button } from "./widgets.js";

export const isAsking = () => document.querySelector("dialog[open]") !== null;

/**
 * Runs `run` if the person agrees, and resolves to whether it ran. An error stays in the dialog, beside what was typed.
 * With a `field` (`{ label, value, lines, mustBe }`), `run` is given its text.
 */
export function ask({ title, body, action, danger = false, field, run }) {
  const { promise, resolve } = Promise.withResolvers();
  const error = h("p.error", { role: "alert" });
  const allowed = () => (field?.mustBe ? input.value === field.mustBe : !field || input.value.trim() !== "");
  const oninput = () => (agree.disabled = !allowed());
  const input = field && h(field.lines ? "textarea" : "input", { rows: field.lines, autocomplete: "off", oninput });
  if (input) input.value = field.value ?? "";
  const agree = h(danger ? "button.danger" : "button.primary", { disabled: !allowed() }, action);
  const cancel = button("Cancel", () => dialog.close());

  async function onsubmit() {
    try {
      await run(input?.value.trim());
    } catch (failure) {
      if (dialog.open) return fill(error, failure.message);
      resolve(false);
      return report(failure);
    }
    resolve(true);
    return dialog.close();
  }

  function onclose() {
    dialog.remove();
    // Closing the dialog does not call back a request that is under way, so its outcome still counts.
    if (!form.ariaBusy) resolve(false);
  }

  const label = input && h("label", field.label, input);
  const form = h("form", { onsubmit }, h("h2", title), body, label, error, h("div.actions", cancel, agree));
  const dialog = h("dialog", { "aria-label": title, onclose }, form);
  document.body.append(dialog);
  dialog.showModal();
  (input ?? cancel).focus();
  return promise;
}
