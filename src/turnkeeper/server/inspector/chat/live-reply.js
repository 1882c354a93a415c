// A reply that is being written, and how long the model has been silent.

import { fill, h } from "../shared/dom.js";
import { button } from "../shared/widgets.js";
import { roleView } from "./message.js";

const PATIENCE_SECONDS = 15;

export function liveReply(stop) {
  const body = h("div.body.text");
  const status = h("span.progress");
  // Until the server has begun this turn, Stop would end whichever other turn is running.
  const stopButton = button("Stop", stop, { icon: "stop", look: "small", hidden: true });
  const warning = h("p.cut", { role: "status" });
  const element = h("div.message.live", { "data-role": "assistant" }, h("div.byline", roleView("assistant")), body, h("div.actions", status, stopButton), warning);
  let heard = Date.now();

  function tick() {
    const seconds = Math.floor((Date.now() - heard) / 1000);
    const doing = stopButton.hidden ? "Sending" : body.hasChildNodes() ? "Writing" : "Waiting for the model";
    fill(status, seconds > 1 ? `${doing}… ${seconds} s` : `${doing}…`);
    const stalled = seconds >= PATIENCE_SECONDS && !stopButton.hidden;
    if (stalled !== warning.hasChildNodes()) fill(warning, stalled && "The model has gone quiet. You can wait, or stop it and retry.");
  }

  const timer = setInterval(tick, 1000);
  tick();
  return {
    element,
    end: () => clearInterval(timer),
    /** The turn has begun, and this is more of its text. */
    hear(text) {
      if (text) body.append(text);
      [heard, stopButton.hidden] = [Date.now(), false];
      tick();
    },
  };
}
