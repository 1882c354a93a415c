"""Reads and writes Chat Completions replies, whole and streamed."""

import time
from collections.abc import Iterator
from operator import itemgetter

from turnkeeper.domain.fields import only, without
from turnkeeper.domain.messages import ORIGINAL_BLOCKS, ORIGINAL_ITEMS, REASONING, SIGNED, Json, reasoning_of
from turnkeeper.domain.records import Reply
from turnkeeper.protocols.chat.messages import CHAT
from turnkeeper.protocols.pieces import Fragment, Kind, Piece, Writer, fragments_of

# Stream fields that are repeated or sent once. All other strings arrive in fragments.
_WHOLE = ("role", "id", "type", "name", "format")
_FIELDS: dict[Kind, str] = {"reasoning": "reasoning_content", "text": "content", "refusal": "refusal"}


class Chunks:
    """Gathers a provider's chunks into the answer that it would have given whole."""

    def __init__(self) -> None:
        self._head: Json = {}
        self._choice: Json = {"message": {"role": "assistant", "content": None}}
        self._calls: list[tuple[int, Json]] = []
        self._latest: dict[int | None, int] = {}

    def read(self, chunk: Json) -> Piece:
        self._head |= {name: value for name, value in chunk.items() if value and name != "obfuscation"}
        choice = next((each for each in chunk.get("choices") or () if not each.get("index")), None)
        if choice is None:
            return Piece()
        delta, logprobs = dict(choice.get("delta") or {}), choice.get("logprobs") or {}
        given = [self._add_to_call(fragment) for fragment in delta.pop("tool_calls", None) or ()]
        _merge(self._choice, {"message": delta, **only(choice, "logprobs", "error")})
        self._choice["finish_reason"] = self._choice.get("finish_reason") or choice.get("finish_reason")
        said: dict[Kind, object] = {"text": delta.get("content"), "refusal": delta.get("refusal")}
        fragments = [Fragment("reasoning", thought)] if (thought := reasoning_of(delta)) else []
        fragments += [
            Fragment(kind, text, logprobs=logprobs.get("content") or ())
            for kind, text in said.items()
            if text and isinstance(text, str)
        ]
        for each in given:
            text = (each.get("function") or {}).get("arguments") or (each.get("custom") or {}).get("input") or ""
            fragments.append(Fragment("call", text, each["index"], self._calls[each["index"]][1]))
        event = {"delta": delta | ({"tool_calls": given} if given else {}), **only(choice, "logprobs")}
        return Piece(fragments, chunk.get("model"), event)

    def answer(self) -> Json | None:
        """None if the stream ended before the reply did."""
        if self._calls:
            self._choice["message"]["tool_calls"] = [call for _, call in sorted(self._calls, key=itemgetter(0))]
        return self._head | {"choices": [self._choice]} if self._choice.get("finish_reason") else None

    def _add_to_call(self, fragment: Json) -> Json:
        """The fragment with an index of its call's own. Gemini sends whole calls with none, or all with the same."""
        fragment = dict(fragment)
        at, given = self._latest.get(index := fragment.pop("index", None)), fragment.get("id")
        if at is None or (given and (index is None or self._calls[at][1].get("id") not in (None, given))):
            at = self._latest[index] = len(self._calls)
            kind, field = ("custom", "input") if "custom" in fragment else ("function", "arguments")
            self._calls.append((index or 0, {"type": kind, kind: {field: ""}}))
            fragment.setdefault("type", kind)
        _merge(self._calls[at][1], fragment)
        return {"index": at, **fragment}


class ChatWriter(Writer):
    def __init__(self, identity: str, model: str, *, native: bool = False, with_usage: bool = False) -> None:
        super().__init__(identity, model, native=native)
        self._with_usage, self._created = with_usage, int(time.time())
        self._role: Json = {"role": "assistant"}
        self._calls: set[int] = set()

    def whole(self, reply: Reply) -> Json:
        self.model = reply.model or self.model
        message = {"content": None, "refusal": None, "annotations": [], **_shown(reply.message)}
        choice = {"index": 0, "message": message, "finish_reason": _ending(reply)}
        choice["logprobs"] = reply.details.get("logprobs")
        return _extras(reply) | self._head("chat.completion") | {"choices": [choice], "usage": _usage(reply)}

    def fail(self, error: Json) -> Iterator[Json]:
        yield {"error": error}

    def _begin(self, event: Json | None) -> Iterator[Json]:
        yield from ()

    def _relay(self, event: Json) -> Iterator[Json]:
        if any(event["delta"].values()) or event.get("logprobs"):
            yield self._chunk(without(event["delta"], "role"), **only(event, "logprobs"))

    def _write(self, fragment: Fragment) -> Iterator[Json]:
        if fragment.call is None:
            logprobs: Json = {"content": fragment.logprobs, "refusal": None}
            yield self._chunk({_FIELDS[fragment.kind]: fragment.text}, logprobs=logprobs if fragment.logprobs else None)
            return
        kind, field = ("function", "arguments") if "function" in fragment.call else ("custom", "input")
        head = {} if fragment.number in self._calls else fragment.call
        self._calls.add(fragment.number)
        call = {"index": fragment.number, **head, kind: {**head.get(kind, {}), field: fragment.text}}
        yield self._chunk({"tool_calls": [call]})

    def _end(self, reply: Reply) -> Iterator[Json]:
        if not self.relayed:
            logprobs = (reply.details.get("logprobs") or {}).get("content") or ()
            for each in fragments_of(reply.message):
                if each.kind not in self.sent and not (each.kind == "refusal" and "text" in self.sent):
                    yield from self._write(each._replace(logprobs=logprobs) if each.kind == "text" else each)
            others = without(_shown(reply.message), "role", "tool_calls", *_FIELDS.values())
            if others := {name: value for name, value in others.items() if value}:
                yield self._chunk(others)
        yield _extras(reply) | self._chunk({}, finish_reason=_ending(reply))
        if self._with_usage:
            yield self._head("chat.completion.chunk") | {"choices": [], "usage": _usage(reply)}

    def _chunk(self, delta: Json, **rest: object) -> Json:
        delta, self._role = self._role | delta, {}
        choice = {"index": 0, "delta": delta, "finish_reason": None, "logprobs": None, **rest}
        return self._head("chat.completion.chunk") | {"choices": [choice]}

    def _head(self, kind: str) -> Json:
        return {"id": self.id, "object": kind, "created": self._created, "model": self.model}


def _merge(whole: Json, delta: Json) -> None:
    """It copies what it keeps, since the delta is also on its way to a client."""
    for field, value in delta.items():
        held = whole.get(field)
        if isinstance(value, dict):
            whole[field] = held if isinstance(held, dict) else {}
            _merge(whole[field], value)
        elif isinstance(value, str | list) and type(held) is type(value) and field not in _WHOLE:
            whole[field] += value
        elif value is not None and not (held and value == ""):
            whole[field] = value.copy() if isinstance(value, list) else value


def _shown(message: Json) -> Json:
    shown = without(message, ORIGINAL_ITEMS, ORIGINAL_BLOCKS, SIGNED)
    if (thought := reasoning_of(message)) and not any(map(shown.get, REASONING)):
        shown["reasoning_content"] = thought
    return shown


def _ending(reply: Reply) -> str:
    return reply.usage.cut_off or ("tool_calls" if reply.tool_calls else "stop")


def _extras(reply: Reply) -> Json:
    return without(reply.details.get(CHAT.name, {}), "usage")


def _usage(reply: Reply) -> Json:
    usage, given = reply.usage, reply.details.get(CHAT.name, {}).get("usage") or {}
    read, written = (given.get(f"{side}_tokens_details") or {} for side in ("prompt", "completion"))
    return {
        **given,
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "prompt_tokens_details": read | {"cached_tokens": usage.cached_tokens},
        "completion_tokens_details": written | {"reasoning_tokens": usage.reasoning_tokens},
    }
