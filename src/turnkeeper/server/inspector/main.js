// Checks the key, and shows the page that the address names.

import { showHeader } from "./pages/header.js";
import { jobsPage } from "./pages/jobs.js";
import { referencePage } from "./pages/reference.js";
import { signInPage } from "./pages/sign-in.js";
import { leaveTourUnlessAt } from "./pages/tour.js";
import { userPage } from "./pages/user.js";
import { usersPage } from "./pages/users.js";
import { address, here, nameTenant, replace, toUser } from "./shared/address.js";
import { client, secret } from "./shared/api.js";
import { listenForInput } from "./shared/input.js";
import { failure, outlet } from "./shared/views.js";

const PAGES = { users: usersPage, jobs: jobsPage, api: referencePage };
const REFUSED = "The server did not accept that key. It may be mistyped, expired or revoked.";
const showPage = outlet(document.querySelector("main"));
let key = null;
let notices = 0;

/** Takes the place of every page, until there is a key that works. */
function showInstead(element) {
  key = null;
  showHeader(null);
  leaveTourUnlessAt(null);
  showPage(++notices, () => ({ element }));
}

function askForKey(reason) {
  // The address and the drafts stay, so that signing in again leads back to the same work.
  secret.set(null);
  showInstead(signInPage(reason, signIn));
}

async function signIn(given = secret.get()) {
  if (!given) return askForKey();
  secret.set(given);
  try {
    key = await client().get(["key"]);
  } catch (error) {
    return error.code === "unauthorized" || showInstead(failure(error, () => signIn()));
  }
  return route();
}

function signOut() {
  sessionStorage.clear();
  document.getElementById("toasts").replaceChildren();
  history.replaceState(null, "", location.pathname);
  askForKey();
}

function route() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  if (location.hash.startsWith("#key=")) {
    const given = location.hash.slice("#key=".length);
    history.replaceState(null, "", location.pathname);
    key = null;
    return signIn(given);
  }
  if (!key) return null;
  nameTenant(key.tenant);
  const { path, query } = here();
  const [name, user] = path[0] === "users" ? path : [path[0]];
  if (key.user_id !== null && name !== "api" && user === undefined) return replace(toUser(key.user_id));
  if (!Object.hasOwn(PAGES, name)) return replace(address(["users"]));
  showHeader(key, name, signOut);
  leaveTourUnlessAt(user);
  document.title = `${user ?? { users: "Users", jobs: "Jobs", api: "API" }[name]} · Turnkeeper`;
  const create = (signal) => (user === undefined ? PAGES[name](signal) : userPage(key, user, signal));
  return showPage([key.id, query.tenant, name, user], create, { path: path.slice(2), query });
}

listenForInput();
addEventListener("hashchange", route);
addEventListener("keyrefused", () => secret.get() && askForKey(REFUSED));
if (location.hash.startsWith("#key=")) route();
else signIn();
