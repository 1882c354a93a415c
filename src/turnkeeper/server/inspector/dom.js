// Builds elements. Strings only ever become text nodes, so nothing that a user wrote is read as markup.

export function h(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(properties)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), guarded(value));
    else if (value !== false && value != null) element.setAttribute(key, value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

// Shows whatever goes wrong in `action`, and clears what went wrong before.
export function guarded(action) {
  return async (event) => {
    const problem = document.getElementById("problem");
    if (event?.type === "submit") event.preventDefault();
    problem.hidden = true;
    try {
      await action(event);
    } catch (error) {
      problem.textContent = error.message;
      problem.hidden = false;
    }
  };
}

export const badge = (word, tone = word) => h("span.badge", { "data-tone": tone }, word.replaceAll("_", " "));
export const when = (at) => new Date(at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const number = (value) => value.toLocaleString();
