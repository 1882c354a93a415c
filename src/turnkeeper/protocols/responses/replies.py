"""Reads and writes replies of the Responses API, whole and streamed."""

import time
from collections.abc import Iterator
from itertools import count

from turnkeeper.domain.fields import only, without
from turnkeeper.domain.messages import ORIGINAL_ITEMS, Json
from turnkeeper.domain.records import Reply
from turnkeeper.protocols.pieces import BlockWriter, Fragment, Kind, Piece, fragments_of
from turnkeeper.protocols.responses.ids import ItemIds, Locator
from turnkeeper.protocols.responses.items import as_messages, call_of, item_of
from turnkeeper.protocols.responses.parameters import RESPONSES

_ENDS = "response.completed", "response.incomplete", "response.failed"
_CUT_OFF = {"length": "max_output_tokens", "content_filter": "content_filter"}
# By the name that their events share: the kind of fragment, and the field that holds the whole text.
_STREAMED: dict[str, tuple[Kind, str]] = {
    "output_text": ("text", "text"),
    "refusal": ("refusal", "refusal"),
    "reasoning_summary_text": ("reasoning", "text"),
    "reasoning_text": ("reasoning", "text"),
    "function_call_arguments": ("call", "arguments"),
    "custom_tool_call_input": ("call", "input"),
}
_EVENTS = {
    "output_text": "output_text",
    "refusal": "refusal",
    "summary_text": "reasoning_summary_text",
    "function_call": "function_call_arguments",
    "custom_tool_call": "custom_tool_call_input",
}
_KINDS: dict[str, set[Kind]] = {"message": {"text", "refusal"}, "reasoning": {"reasoning"}}
_DEFAULTS: Json = {
    **dict.fromkeys(("completed_at", "incomplete_details", "previous_response_id", "instructions", "error", "usage")),
    **dict.fromkeys(("max_output_tokens", "max_tool_calls", "safety_identifier", "prompt_cache_key", "reasoning")),
    "temperature": 1,
    "top_p": 1,
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "top_logprobs": 0,
    "tools": [],
    "tool_choice": "auto",
    "parallel_tool_calls": True,
    "truncation": "disabled",
    "text": {},
    "store": True,
    "background": False,
    "service_tier": "default",
    "metadata": {},
}
ECHOED = (*without(_DEFAULTS, "completed_at", "incomplete_details", "error", "usage"), "conversation", "user")
"""The parameters of a request that its response repeats."""


class Events:
    """Reads a provider's events."""

    def __init__(self) -> None:
        self._last: Json | None = None
        self._calls: dict[object, Fragment] = {}
        self._done: list[Json] = []
        self._streamed: set[object] = set()
        self._has_text = False

    def read(self, event: Json) -> Piece:
        kind, at, fragments = event.get("type", ""), event.get("output_index"), []
        name = kind.removeprefix("response.").removesuffix(".delta")
        if kind in _ENDS:
            self._last = event["response"]
        elif kind == "error":
            self._last = {"status": "failed", "error": event}
        elif kind == "response.output_item.added" and event["item"]["type"] in ("function_call", "custom_tool_call"):
            call = call_of({"arguments": "", "input": ""} | event["item"])
            fragments = [self._calls.setdefault(at, Fragment("call", "", len(self._calls), call))]
        elif kind == "response.output_item.done":
            self._done.append(event["item"])
            whole = [] if at in self._streamed else fragments_of(as_messages([event["item"]])[0])
            for each in whole:
                head = self._calls.setdefault(at, each._replace(number=len(self._calls))) if each.call else each
                fragments.append(self._separated(head._replace(text=each.text), at))
        elif name in _STREAMED and event.get("delta"):
            head = self._calls.get(at) or Fragment(_STREAMED[name][0], "", logprobs=event.get("logprobs") or ())
            fragments = [self._separated(head._replace(text=event["delta"]), at)]
        return Piece(fragments, (event.get("response") or {}).get("model"), event)

    def answer(self) -> Json | None:
        """None if the stream ended before the reply did. Some servers leave the output out of the last event."""
        return self._last and {**self._last, "object": "response", "output": self._last.get("output") or self._done}

    def _separated(self, fragment: Fragment, at: object) -> Fragment:
        """The texts of two message items are joined as `as_messages` joins them."""
        gap = "\n\n" * (fragment.kind == "text" and self._has_text and at not in self._streamed)
        self._has_text |= fragment.kind == "text"
        self._streamed.add(at)
        return fragment._replace(text=gap + fragment.text)


def output_of(message: Json, logprobs: Json | None = None) -> list[Json]:
    """A reply's items. Only the provider's own have ids."""
    if kept := message.get(ORIGINAL_ITEMS):
        return list(kept)
    tokens = (logprobs or {}).get("content") or ()
    return [_item(each._replace(logprobs=tokens), each.text) for each in fragments_of(message)]


def named(items: list[Json], locator: Locator) -> list[Json]:
    ids = ItemIds(locator)
    return [item | {"id": ids.next(item)} for item in items]


class ResponsesWriter(BlockWriter):
    """`request` holds the parameters to repeat."""

    def __init__(self, locator: Locator, model: str, request: Json, *, native: bool = False) -> None:
        super().__init__(f"resp_{locator}", model, native=native)
        self._locator, self._ids, self._numbers = locator, ItemIds(locator), count()
        self._request = {"created_at": int(time.time())} | request
        self._items: list[Json] = []
        self._renamed: dict[object, str] = {}
        self._logprobs: list[Json] = []
        self._name = ""
        """What the events of the open item's text are called."""
        self._place: Json = {}

    def whole(self, reply: Reply) -> Json:
        self.model, own, usage = reply.model or self.model, reply.details.get(RESPONSES.name, {}), reply.usage
        given = own.get("usage") or {}
        read, written = (given.get(f"{side}_tokens_details") or {} for side in ("input", "output"))
        counts = {
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "total_tokens": usage.input_tokens + usage.output_tokens,
            "input_tokens_details": read | {"cached_tokens": usage.cached_tokens},
            "output_tokens_details": written | {"reasoning_tokens": usage.reasoning_tokens},
        }
        ending = {"status": "completed", "completed_at": self._request.get("completed_at") or int(time.time())}
        if usage.cut_off:
            ending = {"status": "incomplete", "incomplete_details": {"reason": _CUT_OFF[usage.cut_off]}}
        output = named(output_of(reply.message, reply.details.get("logprobs")), self._locator)
        return self._response(own) | ending | {"output": output, "usage": given | counts}

    def fail(self, error: Json) -> Iterator[Json]:
        yield from self.feed(Piece())
        failed = self._response({}) | {"status": "failed", "error": only(error, "code", "message")}
        # OpenAI's SDK raises on `error`, and other clients wait for a last event with the response.
        yield self._event("error", **without(error, "type"), error=error)
        yield self._event("response.failed", response=failed)

    def _begin(self, event: Json | None) -> Iterator[Json]:
        for step in ("created", "in_progress"):
            yield self._event(f"response.{step}", response=self._response({}))

    def _relay(self, event: Json) -> Iterator[Json]:
        """Events that hold the whole response are ours to write: the last one waits for the commit."""
        if "response" in event or event["type"] == "error":
            return
        at, event = event.get("output_index"), without(event, "sequence_number")
        if "item" in event:
            if at not in self._renamed:
                self._renamed[at] = self._ids.next(event["item"])
            event["item"] = event["item"] | {"id": self._renamed[at]}
        if "item_id" in event:
            event["item_id"] = self._renamed.get(at, event["item_id"])
        yield self._event(event.pop("type"), **event)

    def _open(self, first: Fragment) -> Iterator[Json]:
        self._logprobs = []
        item = _item(first._replace(logprobs=()), "")
        yield from self._added(item)
        for part in _parts(item):
            yield self._part("added", item, 0, part)

    def _delta(self, fragment: Fragment) -> Json:
        self._logprobs += fragment.logprobs
        logprobs = {"logprobs": fragment.logprobs} if self._name == "output_text" else {}
        return self._event(f"response.{self._name}.delta", **self._place, delta=fragment.text, **logprobs)

    def _close(self, first: Fragment, text: str) -> Iterator[Json]:
        item = _item(first._replace(logprobs=self._logprobs), text)
        yield from self._text_done(item, next(iter(_parts(item)), None), 0)
        yield self._done(item)

    def _end(self, reply: Reply) -> Iterator[Json]:
        whole = self.whole(reply)
        yield from self._flush()
        for item in () if self.relayed else output_of(reply.message, reply.details.get("logprobs")):
            if self.sent.isdisjoint(_KINDS.get(item["type"], {"call"} if "call_id" in item else set())):
                yield from self._at_once(item)
        whole |= {} if self.relayed else {"output": self._items}
        yield self._event(f"response.{whole['status']}", response=whole)

    def _at_once(self, item: Json) -> Iterator[Json]:
        yield from self._added(item)
        for at, part in enumerate([item] if item["type"] in _EVENTS else _parts(item)):
            if part["type"] in _EVENTS:
                field = _STREAMED[_EVENTS[part["type"]]][1]
                if part is not item:
                    yield self._part("added", item, at, part | {field: ""})
                yield self._delta(Fragment("text", part[field], logprobs=part.get("logprobs") or ()))
                yield from self._text_done(item, None if part is item else part, at)
        yield self._done(item)

    def _added(self, item: Json) -> Iterator[Json]:
        self._items.append(item | {"id": self._ids.next(item)})
        self._name = _EVENTS.get(item["type"], "")
        self._place = {"item_id": self._items[-1]["id"], "output_index": len(self._items) - 1}
        empty = {"content": [], "summary": [], "arguments": "", "input": "", "status": "in_progress"}
        begun = self._items[-1] | {name: empty[name] for name in empty if name in item}
        yield self._event("response.output_item.added", **only(self._place, "output_index"), item=begun)

    def _part(self, step: str, item: Json, at: int, part: Json) -> Json:
        name, index = ("reasoning_summary", "summary_index") if "summary" in item else ("content", "content_index")
        self._name, self._place[index] = _EVENTS[part["type"]], at
        return self._event(f"response.{name}_part.{step}", **self._place, part=part)

    def _text_done(self, item: Json, part: Json | None, at: int) -> Iterator[Json]:
        fields = only(part or item, _STREAMED[self._name][1], "name")
        fields |= {"logprobs": part.get("logprobs") or []} if part and self._name == "output_text" else {}
        yield self._event(f"response.{self._name}.done", **self._place, **fields)
        if part:
            yield self._part("done", item, at, part)

    def _done(self, item: Json) -> Json:
        self._items[-1] = item | only(self._items[-1], "id")
        return self._event("response.output_item.done", **only(self._place, "output_index"), item=self._items[-1])

    def _event(self, kind: str, /, **fields: object) -> Json:
        return {"type": kind, "sequence_number": next(self._numbers), **fields}

    def _response(self, own: Json) -> Json:
        response: Json = _DEFAULTS | own | self._request
        response["text"] = {"format": {"type": "text"}} | response["text"]
        response["reasoning"] = {"effort": None, "summary": None} | (response["reasoning"] or {})
        blanks = dict.fromkeys(("description", "parameters", "strict"))
        response["tools"] = [blanks | tool if tool.get("type") == "function" else tool for tool in response["tools"]]
        return response | {
            "id": self.id,
            "object": "response",
            "model": self.model,
            "status": "in_progress",
            "output": [],
        }


def _item(first: Fragment, text: str) -> Json:
    if first.call:
        item = item_of(first.call)
        return item | {"arguments" if "arguments" in item else "input": text, "status": "completed"}
    if first.kind == "reasoning":
        return {"type": "reasoning", "summary": [{"type": "summary_text", "text": text}]}
    part: Json = {"type": "output_text", "text": text, "annotations": [], "logprobs": list(first.logprobs)}
    part = {"type": "refusal", "refusal": text} if first.kind == "refusal" else part
    return {"type": "message", "role": "assistant", "status": "completed", "content": [part]}


def _parts(item: Json) -> list[Json]:
    return list(item.get("summary" if item["type"] == "reasoning" else "content") or ())
