// Swaps views in and out, and loads their content so that a late answer never lands on a newer page.

import { fill, h } from "./dom.js";
import { button, empty } from "./widgets.js";

/**
 * Shows one view at a time in `element`. A view is `{ element, update }`, and is made by `create(signal)`.
 * It stays while its `name` is the same. Then its signal aborts, which ends its requests.
 */
export function outlet(element, outer) {
  let shown;
  return (name, create, route) => {
    if (shown?.name !== JSON.stringify(name)) {
      shown?.controller.abort();
      const controller = new AbortController();
      const view = create(outer ? AbortSignal.any([outer, controller.signal]) : controller.signal);
      shown = { name: JSON.stringify(name), controller, view };
      fill(element, view.element);
    }
    shown.view.update?.(route);
  };
}

/** Gives a function that fills `element` with what `render` returns, or with its error. The last call wins. */
export function loader(element) {
  let latest = 0;
  return async function load(render) {
    const mine = ++latest;
    element.ariaBusy = "true";
    const content = await render(() => mine === latest).catch((error) => failure(error, () => load(render)));
    if (mine !== latest) return;
    element.ariaBusy = null;
    fill(element, content);
  };
}

export function failure(error, retry) {
  if (error.name === "AbortError") return null;
  if (!error.code) reportError(error);
  const title = { unreachable: "No connection", forbidden: "This key cannot open that", not_found: "Not found" };
  const again = button("Try again", retry);
  return h("div", { role: "alert" }, empty("warning", title[error.code] ?? "That did not load", error.message, again));
}

/** The first page of a list in `holder`, and a button for the next. Null if the list is empty. */
export async function paged(fetchPage, holder, row) {
  let page = await fetchPage();
  if (!page.data.length) return null;
  const more = button("Show more", async () => {
    page = await fetchPage(page.next);
    const rows = page.data.map(row);
    holder.append(...rows);
    more.hidden = !page.next;
    rows[0]?.querySelector("a")?.focus();
  }, { look: "quiet.more", hidden: !page.next });
  fill(holder, page.data.map(row));
  return more;
}

/** Marks the link to the open record among those in `element`. */
export function markCurrent(element, id) {
  for (const link of element.querySelectorAll("[data-item]")) link.ariaCurrent = link.dataset.item === id ? "true" : null;
}
