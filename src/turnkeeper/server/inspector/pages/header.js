// The bar at the top: the pages, whose key is in use, and the theme.

import { address, go, here } from "../shared/address.js";
import { ask } from "../shared/dialog.js";
import { fill, h } from "../shared/dom.js";
import { button, iconButton } from "../shared/widgets.js";

const root = document.documentElement;
let shown;
if (localStorage.theme) root.dataset.theme = localStorage.theme;

export function showHeader(key, page, signOut) {
  // From another tenant's address, these links lead back to the key's own.
  const tenant = key?.id === "operator" ? here().query.tenant : key?.tenant;
  const state = JSON.stringify([key?.id, page, tenant]);
  if (state === shown) return;
  shown = state;
  const pages = key?.user_id === null ? { users: "Users", jobs: "Jobs", api: "API" } : { users: "Your data", api: "API" };
  const link = ([name, label]) => h("a", { href: address([name], { tenant }), "aria-current": name === page && "page" }, label);
  fill(
    document.getElementById("top"),
    h("span.brand", h("img", { src: "inspector/icon.svg", alt: "", width: 20, height: 20 }), h("span", "Turnkeeper")),
    key && h("nav", { "aria-label": "Pages" }, Object.entries(pages).map(link)),
    h("span.spacer"),
    key && tenantView(key, tenant),
    iconButton("theme", "Switch between light and dark", switchTheme),
    key && iconButton("leave", "Sign out", signOut),
  );
}

function tenantView(key, tenant) {
  const label = [h("span.muted", "Tenant"), tenant];
  // Only the server's own key reaches more than one tenant.
  if (key.id !== "operator") return h("span.tenant", label);
  const run = (name) => go(address(["users"], { tenant: name }));
  const choose = () => ask({ title: "Switch tenant", field: { label: "Tenant", value: tenant }, action: "Switch", run });
  return button(label, choose, { look: "quiet.tenant" });
}

function switchTheme() {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = localStorage.theme = dark ? "light" : "dark";
}
