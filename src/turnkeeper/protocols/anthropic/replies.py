"""Reads and writes replies of the Messages API, whole and streamed."""

from collections.abc import Iterator
from contextlib import suppress

import msgspec

from turnkeeper.domain.fields import only, without
from turnkeeper.domain.inputs import well_formed
from turnkeeper.domain.messages import SIGNED, Json, reasoning_of
from turnkeeper.domain.records import Reply
from turnkeeper.protocols.anthropic.messages import THINKING, blocks_of, call_of
from turnkeeper.protocols.anthropic.parameters import MESSAGES
from turnkeeper.protocols.parts import text_part
from turnkeeper.protocols.pieces import BlockWriter, Fragment, Kind, Piece

_ENDINGS = {"length": "max_tokens", "content_filter": "refusal"}
_ENDING = "stop_reason", "stop_sequence", "stop_details", "container"
# By kind of fragment: the type of its delta, and the field that holds its text.
_DELTAS: dict[Kind, tuple[str, str]] = {
    "reasoning": ("thinking_delta", "thinking"),
    "text": ("text_delta", "text"),
    "refusal": ("text_delta", "text"),
    "call": ("input_json_delta", "partial_json"),
}
_KINDS: dict[str, Kind] = {"text": "text", "tool_use": "call", **dict.fromkeys(THINKING, "reasoning")}
_NO_USAGE = {
    **dict.fromkeys(("input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"), 0),
    **dict.fromkeys(("cache_creation", "inference_geo", "output_tokens_details", "server_tool_use", "service_tier")),
}


class Events:
    """Reads a provider's events."""

    def __init__(self) -> None:
        self._calls: dict[int, Fragment] = {}
        self._without_arguments: set[int] = set()
        self._message: Json = {}
        self._blocks: dict[int, Json] = {}
        self._ended = False

    def answer(self) -> Json | None:
        """None if the stream ended before the reply did."""
        for block in self._blocks.values():
            # The arguments of a call that ran out of room are not whole.
            with suppress(msgspec.DecodeError):
                block["input"] = msgspec.json.decode(well_formed(block.pop("partial_json", "")))
        return self._message | {"content": list(self._blocks.values())} if self._ended else None

    def read(self, event: Json) -> Piece:
        self._gather(event)
        match event:
            case {"type": "message_start", "message": message}:
                return Piece((), message.get("model"), event)
            case {"type": "content_block_start", "index": at, "content_block": {"type": "tool_use"} as block}:
                self._calls[at] = Fragment("call", "", len(self._calls), call_of(block))
                self._without_arguments.add(at)
                return Piece([self._calls[at]], None, event)
            case {"index": at, "delta": {"partial_json": text}} if text and at in self._calls:
                self._without_arguments.discard(at)
                return Piece([self._calls[at]._replace(text=text)], None, event)
            case {"type": "content_block_stop", "index": at} if at in self._without_arguments:
                return Piece([self._calls[at]._replace(text="{}")], None, event)
            case {"delta": {"text": text}} | {"content_block": {"text": text}} if text:
                return Piece([Fragment("text", text)], None, event)
            case {"delta": {"thinking": text}} | {"content_block": {"thinking": text}} if text:
                return Piece([Fragment("reasoning", text)], None, event)
        return Piece((), None, event)

    def _gather(self, event: Json) -> None:
        match event:
            case {"type": "message_start", "message": message}:
                self._message = {"stop_reason": None, **message}
            case {"type": "content_block_start", "index": at, "content_block": block}:
                self._blocks[at] = dict(block)
            case {"type": "content_block_delta", "index": at, "delta": {"citation": citation}}:
                self._blocks[at]["citations"] = [*(self._blocks[at].get("citations") or ()), citation]
            case {"type": "content_block_delta", "index": at, "delta": delta}:
                for name, value in without(delta, "type").items():
                    is_a_piece = isinstance(value, str) and name != "signature"
                    self._blocks[at][name] = (self._blocks[at].get(name) or "") + value if is_a_piece else value
            case {"type": "message_delta", "delta": delta}:
                counts = event.get("usage") or {}
                usage = (self._message.get("usage") or {}) | only(counts, *counts)
                self._message |= without(event, "type", "delta") | delta | {"usage": usage}
            case {"type": "message_stop"}:
                self._ended = True


class MessagesWriter(BlockWriter):
    _index = -1

    def whole(self, reply: Reply) -> Json:
        own: Json = reply.details.get(MESSAGES.name, {})
        self.model, usage = reply.model or self.model, reply.usage
        ending = _ENDINGS.get(usage.cut_off or "") or ("tool_use" if reply.tool_calls else "end_turn")
        counts = own.get("usage") or {
            "input_tokens": usage.input_tokens - usage.cached_tokens,
            "output_tokens": usage.output_tokens,
            "cache_read_input_tokens": usage.cached_tokens,
            "output_tokens_details": {"thinking_tokens": usage.reasoning_tokens},
        }
        content = list(map(_complete, _blocks(reply.message)))
        return self._empty() | {"stop_reason": ending} | own | {"content": content, "usage": _NO_USAGE | counts}

    def fail(self, error: Json) -> Iterator[Json]:
        yield {"type": "error", "error": error}

    def _begin(self, event: Json | None) -> Iterator[Json]:
        given = event["message"] if event and event["type"] == "message_start" else {}
        usage = _NO_USAGE | (given.get("usage") or {})
        yield {"type": "message_start", "message": given | self._empty() | {"usage": usage}}

    def _relay(self, event: Json) -> Iterator[Json]:
        """The end of the message is held back until the reply has been committed."""
        if event["type"].startswith("content_block"):
            yield event

    def _open(self, first: Fragment) -> Iterator[Json]:
        block = {"type": "thinking", "thinking": "", "signature": ""} if first.kind == "reasoning" else text_part("")
        if call := first.call:
            name = (call.get("function") or call["custom"]).get("name", "")
            block = {"type": "tool_use", "id": call.get("id", ""), "name": name, "input": {}}
        yield self._start(_complete(block))

    def _delta(self, fragment: Fragment) -> Json:
        kind, field = _DELTAS[fragment.kind]
        return self._event("delta", delta={"type": kind, field: fragment.text})

    def _close(self, first: Fragment, text: str) -> Iterator[Json]:
        yield self._event("stop")

    def _end(self, reply: Reply) -> Iterator[Json]:
        whole, sent = self.whole(reply), {"text" if kind == "refusal" else kind for kind in self.sent}
        yield from self._flush()
        for block in () if self.relayed else whole["content"]:
            if _KINDS.get(block["type"]) not in sent:
                yield from self._at_once(block)
        yield {
            "type": "message_delta",
            "delta": {name: whole[name] for name in _ENDING},
            "usage": whole["usage"],
            **only(whole, "context_management"),
        }
        yield {"type": "message_stop"}

    def _at_once(self, block: Json) -> Iterator[Json]:
        """Clients expect a block to start empty, and its content to come as deltas."""
        kind = "call" if "input" in block else _KINDS.get(block["type"]) if block["type"] != THINKING[1] else None
        empty: Json = {"text": "", "thinking": "", "signature": "", "input": {}}
        yield self._start(block | {name: empty[name] for name in empty if kind and name in block})
        if kind:
            text = msgspec.json.encode(block["input"]).decode() if kind == "call" else block[block["type"]]
            yield self._delta(Fragment(kind, text))
        if kind and block.get("signature"):
            yield self._event("delta", delta={"type": "signature_delta", **only(block, "signature")})
        yield self._event("stop")

    def _start(self, block: Json) -> Json:
        self._index += 1
        return self._event("start", content_block=block)

    def _event(self, step: str, **fields: object) -> Json:
        return {"type": f"content_block_{step}", "index": self._index, **fields}

    def _empty(self) -> Json:
        head = {"id": self.id, "type": "message", "role": "assistant", "model": self.model}
        return head | {"content": [], "usage": _NO_USAGE} | dict.fromkeys(_ENDING)


def _blocks(message: Json) -> list[Json]:
    """Another provider's reasoning is shown as thinking with no signature."""
    thought = "" if SIGNED in message else reasoning_of(message)
    return [{"type": "thinking", "thinking": thought, "signature": ""}] * bool(thought) + blocks_of(message)


def _complete(block: Json) -> Json:
    """With the fields that Anthropic always sends."""
    defaults: Json = {"text": {"citations": None}, "tool_use": {"caller": {"type": "direct"}}}
    return block | without(defaults.get(block["type"], {}), *block)
