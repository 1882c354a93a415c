// The API's reference: every route with its types, and a request to paste.

import { lost } from "../shared/api.js";
import { fill, h } from "../shared/dom.js";
import { loader } from "../shared/views.js";
import { copy, empty, heading, iconButton, searchBox } from "../shared/widgets.js";
import { curl, fieldsOf, jsonOf, operationsOf, typeOf } from "./openapi.js";

export function referencePage(signal) {
  const results = h("div.stack");
  const load = loader(results);
  let spec;

  async function render(search = "") {
    spec ??= await fetch("openapi.json", { signal }).then((response) => response.json()).catch(lost);
    const terms = search.toLowerCase().split(/\s+/);
    const matches = ({ method, path, description }) => terms.every((term) => `${method} ${path} ${description}`.toLowerCase().includes(term));
    const groups = Object.entries(Object.groupBy(operationsOf(spec).filter(matches), (each) => each.tags?.[0] ?? "Other"));
    if (!groups.length) return empty("search", "No route matches");
    return groups.map(([tag, group]) => [h("h2", tag), h("div.card.operations", group.map((each) => operationView(spec, each)))]);
  }

  load(() => render());
  const text = ["Set ", h("code", "KEY"), " in your shell, and paste a request. The whole schema is in ", h("a", { href: "openapi.json" }, "openapi.json"), "."];
  const box = searchBox("Search routes", "", (search) => load(() => render(search)));
  return { element: h("div.scroll", h("section.page", { "data-list": true }, heading("API", text), box, results)) };
}

const prose = (text = "") => text.split("`").map((part, at) => (at % 2 ? h("code", part) : part));

function operationView(spec, operation) {
  const { method, path, description } = operation;
  const summary = h("summary", { "data-item": path }, h("span.method", { "data-method": method }, method), h("code", path), h("span.muted.clipped", prose(description)));
  return unfolding("details.operation", summary, () => operationDetails(spec, operation));
}

function operationDetails(spec, operation) {
  const request = curl(spec, operation);
  const body = jsonOf(operation.requestBody);
  const [status, response] = Object.entries(operation.responses)[0];
  const answer = jsonOf(response);
  const parameters = operation.parameters ?? [];
  return [
    h("p", prose(operation.description)),
    h("div.snippet", h("pre", { "aria-label": "Request" }, request), iconButton("copy", "Copy the request", () => copy(request))),
    parameters.length > 0 && [h("h3", "Parameters"), fieldList(spec, parameters)],
    body && [h("h3", "Body"), fieldList(spec, fieldsOf(spec, body))],
    h("h3", `Response ${status} `, h("code.type", answer ? typeOf(spec, answer) : Object.keys(response.content ?? {}).join(", "))),
    answer && fieldList(spec, fieldsOf(spec, answer)),
  ];
}

function fieldList(spec, fields) {
  function row({ name, schema, required, description, in: place }) {
    const notes = [place, required && "required", schema.default != null && `default ${JSON.stringify(schema.default)}`];
    const line = [h("code", name), h("code.type", typeOf(spec, schema)), h("span.muted", notes.filter(Boolean).join(", ")), description && h("span", prose(description))];
    const inner = fieldsOf(spec, schema);
    return h("li", inner.length ? unfolding("details", h("summary.field", line), () => fieldList(spec, inner)) : h("div.field", line));
  }
  return fields.length > 0 && h("ul.fields", fields.map(row));
}

/** Its content is made when it is first opened, since a type may hold itself. */
function unfolding(tag, summary, content) {
  const inside = h("div.inside");
  return h(tag, { ontoggle: () => inside.hasChildNodes() || fill(inside, content()) }, summary, inside);
}
