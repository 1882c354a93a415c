// Builds elements. Strings only ever become text nodes, so nothing that a user wrote is read as markup.

const TOAST_SECONDS = 8;

/** `h("a.link", { href }, "Text")`. The attributes are optional, and those named `on…` are listeners. */
export function h(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  if (classes.length) element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (value === false || value == null) continue;
    if (key.startsWith("on")) element.addEventListener(key.slice(2), listener(element, value));
    else element.setAttribute(key, value === true ? "" : value);
  }
  return fill(element, children);
}

const present = (children) => children.flat(Infinity).filter((child) => child != null && child !== false);

export function fill(element, ...children) {
  element.replaceChildren(...present(children));
  return element;
}

/** Like `fill`, but elements that stay are not touched, so they keep their focus and selection. */
export function arrange(element, ...children) {
  const wanted = new Set(present(children));
  for (const child of [...element.children]) if (!wanted.has(child)) child.remove();
  let next = element.firstElementChild;
  for (const child of wanted) {
    if (child === next) next = next.nextElementSibling;
    else element.insertBefore(child, next);
  }
}

/** Reports what goes wrong in `action`. A button or a form does nothing more until its action has ended. */
function listener(element, action) {
  return async (event) => {
    if (event.type === "submit") event.preventDefault();
    const exclusive = event.type === "submit" || (event.type === "click" && element.matches("button"));
    if (exclusive && element.ariaBusy) return;
    if (exclusive) element.ariaBusy = "true";
    try {
      await action(event);
    } catch (error) {
      report(error);
    } finally {
      if (exclusive) element.ariaBusy = null;
    }
  };
}

export function toast(text, role = "status") {
  const note = h("p.toast", { role }, text);
  fill(document.getElementById("toasts"), note);
  setTimeout(() => note.remove(), TOAST_SECONDS * 1000);
}

export function report(error) {
  // A request is aborted when its page is left, and a refused key is explained by the sign-in page.
  if (error.name === "AbortError" || error.code === "unauthorized") return;
  toast(error.message, "alert");
  if (!error.code) reportError(error);
}
