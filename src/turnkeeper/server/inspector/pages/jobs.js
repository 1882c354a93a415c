// Background work that is waiting, running or parked.

import { address } from "../shared/address.js";
import { client } from "../shared/api.js";
import { h, toast } from "../shared/dom.js";
import { words } from "../shared/format.js";
import { loader } from "../shared/views.js";
import { badge, button, empty, heading, table } from "../shared/widgets.js";

export function jobsPage(signal) {
  const api = client(signal);
  const results = h("div");
  const load = loader(results);
  const update = () => load(render);
  const retry = button("Retry parked jobs", retryParked, { look: "primary", hidden: true });

  async function render() {
    const jobs = await api.get(["jobs"]);
    retry.hidden = !jobs.some((job) => job.status === "parked");
    if (!jobs.length) return empty("check", "Nothing is waiting", "All background work is done.");
    return table("Jobs", ["User", "Job", "Status", "Attempts#", "Last error"], h("tbody", jobs.map(row)));
  }

  async function retryParked() {
    await api.post(["jobs", "retry"]);
    toast("The parked jobs are queued again.");
    await update();
  }

  const text = "Memories, summaries and vectors are made in the background. A job that keeps failing is parked.";
  const title = heading("Jobs", text, button("Refresh", update, { icon: "again" }), retry);
  return { element: h("div.scroll", h("section.page", { "data-list": true }, title, results)), update };
}

const row = (job) =>
  h(
    "tr",
    h("td", h("a", { href: address(["users", job.user_id]), "data-item": job.user_id }, job.user_id)),
    h("td", words(job.kind)),
    h("td", badge(job.status)),
    h("td.number", String(job.attempts)),
    h("td.muted", job.error),
  );
