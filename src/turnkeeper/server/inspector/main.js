// Signs in, and shows the page that the address names.

import { request, session } from "./api.js";
import { chatPage } from "./chat.js";
import { fill, guarded, h } from "./dom.js";
import { memoriesPage } from "./memories.js";
import { referencePage } from "./reference.js";

const PAGES = { "#chat": chatPage, "#memories": memoriesPage, "#api": referencePage };
const [main, user, root] = ["main", "#user", "html"].map((selector) => document.querySelector(selector));
let shown = 0;

function signInPage() {
  const key = h("input", { type: "password", required: "", autofocus: "", autocomplete: "off" });
  const signIn = () => {
    session.secret = key.value.trim();
    return show();
  };
  return h(
    "form.card.sign-in",
    { onsubmit: signIn },
    h("h1", {}, "Sign in"),
    h("p.muted", {}, "Use the key that the server printed, or one from turnkeeper keys issue."),
    h("label", {}, "Key", key),
    h("button.primary", {}, "Sign in"),
  );
}

async function show() {
  if (location.hash.startsWith("#key=")) {
    session.secret = location.hash.slice("#key=".length);
    history.replaceState(null, "", "#chat");
  }
  const turn = ++shown;
  let key = null;
  try {
    key = session.secret && (await (await request("GET", "key")).json());
  } finally {
    for (const element of document.querySelectorAll("nav, #who, #sign-out")) element.hidden = !key;
    if (!key) fill(main, signInPage());
  }
  if (!key) return;
  user.value = session.user = key.user_id ?? session.user ?? "default";
  user.disabled = key.user_id !== null;
  const name = location.hash in PAGES ? location.hash : "#chat";
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === name ? "page" : null;
  const page = await PAGES[name]();
  if (turn === shown) fill(main, page).querySelector("textarea")?.focus();
}

function changeUser() {
  session.user = user.value;
  session.removeItem("conversation");
  fill(main);
  return show();
}

function signOut() {
  session.clear();
  return show();
}

function switchTheme() {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = localStorage.theme = dark ? "light" : "dark";
}

if (localStorage.theme) root.dataset.theme = localStorage.theme;
document.getElementById("who").addEventListener("submit", guarded(changeUser));
document.getElementById("sign-out").addEventListener("click", guarded(signOut));
document.getElementById("theme").addEventListener("click", switchTheme);
addEventListener("hashchange", guarded(show));
guarded(show)();
