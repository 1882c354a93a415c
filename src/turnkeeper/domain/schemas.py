"""JSON Schemas for models to fill in, derived from the structs that their answers are read into."""

from typing import Any

import msgspec

from turnkeeper.domain.messages import Json

# Providers' strict modes refuse most other keywords.
_KEPT = "type", "enum", "description"


def schema_of(shape: type[msgspec.Struct], *, strict: bool = True) -> Json:
    """The struct's JSON Schema, with every `$ref` inlined.

    A `strict` schema requires every field and allows no others, as providers' structured output demands.
    """
    (root,), definitions = msgspec.json.schema_components([shape], ref_template="{name}")

    def inlined(node: dict[str, Any]) -> Json:
        if "$ref" in node:
            return inlined(definitions[node["$ref"]])
        if "anyOf" in node:
            # An optional field is one that may be left out, so it need not be nullable too.
            return inlined(next(each for each in node["anyOf"] if each.get("type") != "null"))
        if "properties" in node:
            fields = {name: inlined(each) for name, each in node["properties"].items()}
            rules = (
                {"required": list(fields), "additionalProperties": False} if strict else {"required": node["required"]}
            )
            return {"type": "object", "properties": fields, **rules}
        items = {"items": inlined(node["items"])} if "items" in node else {}
        return {"type": "string", **{name: node[name] for name in _KEPT if name in node}, **items}

    return inlined(root)


def function_tool(name: str, description: str, arguments: type[msgspec.Struct]) -> Json:
    """A tool's definition in OpenAI's format."""
    parameters = schema_of(arguments, strict=False)
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}
