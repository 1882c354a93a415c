// The API's reference, read from its OpenAPI document.

import { badge, h } from "./dom.js";

export async function referencePage() {
  const spec = await (await fetch("openapi.json")).json();
  const operations = Object.entries(spec.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ path, method, ...operation })),
  );
  const byTag = Object.entries(Object.groupBy(operations, (operation) => operation.tags[0]));
  return h(
    "section.page",
    {},
    h("h1", {}, "API"),
    h("p.muted", {}, "Send a key as a bearer token. The whole schema is in ", h("a", { href: "openapi.json" }, "openapi.json"), "."),
    byTag.map(([tag, group]) => [h("h2", {}, tag), group.map((operation) => operationView(operation, spec))]),
  );
}

function operationView(operation, spec) {
  const name = operation.requestBody?.content["application/json"].schema.$ref?.split("/").pop();
  const body = spec.components.schemas[name] ?? {};
  const fields = [
    ...(operation.parameters ?? []).filter((each) => each.in !== "path"),
    ...Object.entries(body.properties ?? {}).map(([field, schema]) => ({ ...schema, name: field, in: "body", required: body.required?.includes(field) })),
  ];
  return h(
    "details.card.operation",
    {},
    h("summary", {}, badge(operation.method.toUpperCase()), h("code", {}, operation.path)),
    h("p", {}, operation.description),
    h("ul.rows", {}, fields.map((each) => h("li.meta", {}, h("code", {}, each.name), badge(each.in), each.required && badge("required"), each.description))),
  );
}
