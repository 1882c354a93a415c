// The keyboard's shortcuts, and the rule for double clicks.

const STEPS = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1 };

const visible = (root, selector) => [...root.querySelectorAll(selector)].filter((each) => each.checkVisibility());

function onKey(event) {
  const { target, key } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || target.closest("dialog")) return;
  const typing = target.matches("input, textarea, select");
  const leavesSearch = target.type === "search" && key === "ArrowDown";
  const moves = key in STEPS && !typing && (target.matches("[data-item]") || key.length === 1);
  let next;
  if (key === "/" && !typing) [next] = visible(document, "input[type=search]");
  else if (leavesSearch || moves) {
    const list = target.closest("[data-list]") ?? visible(document, "[data-list]")[0];
    const items = list ? visible(list, "[data-item]") : [];
    next = items[items.indexOf(target) + STEPS[key]] ?? (items.includes(target) ? null : items[0]);
  }
  if (!next) return;
  event.preventDefault();
  next.focus();
}

// The first click often puts another button under the pointer, such as Stop or a dialog's Forget.
function ignoreSecondClick(event) {
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}

export function listenForInput() {
  addEventListener("keydown", onKey);
  addEventListener("click", ignoreSecondClick, { capture: true });
}

/** Whether this key press sends a text. Enter also ends a Korean syllable that is being composed. */
export const sends = (event) => event.key === "Enter" && !event.shiftKey && !event.isComposing;
