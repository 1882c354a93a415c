// Reads an OpenAPI document: types as short text, the fields of a body, and a request for curl.

import { here } from "../shared/address.js";
import { DEMO_USER } from "./tour.js";

const SAMPLE_IDS = { user_id: DEMO_USER, conversation_id: "tour" };
const SAMPLES = { string: "text", integer: 1, number: 1, boolean: true, array: [], object: {} };

const nameOf = (schema) => schema.$ref.split("/").pop();
const resolved = (spec, schema) => (schema.$ref ? spec.components.schemas[nameOf(schema)] : schema);

export const operationsOf = (spec) =>
  Object.entries(spec.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ ...operation, path, method: method.toUpperCase() })),
  );

export const jsonOf = (body) => body?.content?.["application/json"]?.schema;

export function typeOf(spec, schema) {
  const { enum: values, anyOf, oneOf, items, type, format, additionalProperties: extra } = resolved(spec, schema);
  if (values) return values.map((value) => JSON.stringify(value)).join(" | ");
  if (schema.$ref) return nameOf(schema).replace(/^Page_(.*)_$/, "Page<$1>");
  if ("const" in schema) return JSON.stringify(schema.const);
  if (anyOf ?? oneOf) return (anyOf ?? oneOf).map((each) => typeOf(spec, each)).join(" | ");
  if (type === "array") return `${typeOf(spec, items ?? {}).replace(/.* \| .*/, "($&)")}[]`;
  if (type === "object" && Object.keys(extra ?? {}).length) return `map<${typeOf(spec, extra)}>`;
  return format ?? type ?? "any";
}

/** The fields of an object, or of the objects in a list. */
export function fieldsOf(spec, schema) {
  const { properties = {}, required = [], items, anyOf } = resolved(spec, schema);
  if (items ?? anyOf) return fieldsOf(spec, items ?? anyOf[0]);
  return Object.entries(properties).map(([name, field]) => ({ name, schema: field, required: required.includes(name), description: field.description }));
}

function sample(spec, given) {
  const schema = resolved(spec, given);
  if (schema.examples ?? schema.enum) return (schema.examples ?? schema.enum)[0];
  if (schema.anyOf) return sample(spec, schema.anyOf[0]);
  if (!schema.properties) return SAMPLES[schema.type] ?? "text";
  const shown = fieldsOf(spec, schema).filter((field) => field.required || field.schema.examples);
  return Object.fromEntries(shown.map((field) => [field.name, sample(spec, field.schema)]));
}

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** It names the demo user, so that pasting it as it is changes nobody's data. */
export function curl(spec, { method, path, requestBody, security }) {
  const filled = path.replaceAll(/{(\w+)}/g, (_, name) => SAMPLE_IDS[name] ?? name.toUpperCase());
  const url = quoted(new URL(`.${filled}`, location.href).href);
  const body = jsonOf(requestBody);
  return [
    method === "GET" ? `curl ${url}` : `curl -X ${method} ${url}`,
    security && '-H "Authorization: Bearer $KEY"',
    security && `-H ${quoted(`X-Tenant-Id: ${here().query.tenant}`)}`,
    body && `-H 'Content-Type: application/json'`,
    body && `-d ${quoted(JSON.stringify(sample(spec, body)))}`,
  ].filter(Boolean).join(" \\\n  ");
}
