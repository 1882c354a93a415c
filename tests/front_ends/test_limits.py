"""What one request may cost the server."""

import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from turnkeeper.server import schemas
from turnkeeper.server.gateway import bodies
from turnkeeper.server.value_limit import ValueCounter

TEXT = st.text('"\\,[]{} a한')
JSON = st.recursive(st.none() | st.integers() | TEXT, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner))
BODIES = [each for each in vars(schemas).values() if isinstance(each, type) and issubclass(each, schemas.Body)]


def values_in(data):
    items = data.values() if isinstance(data, dict) else data if isinstance(data, list) else ()
    return 1 + sum(map(values_in, items))


@given(JSON, st.integers(1, 40), st.booleans())
def test_values_are_counted_exactly_wherever_the_chunks_end(data, size, spaced):
    body, counter = json.dumps(data, ensure_ascii=False).encode(), ValueCounter()
    body = body.replace(b"[", b"[ \t") if spaced else body
    for start in range(0, len(body), size):
        counter.feed(body[start : start + size])
    assert counter.values == values_in(data)


@pytest.mark.parametrize("body", [*BODIES, bodies.Completion, bodies.Message, bodies.Response, bodies.Opening])
def test_a_body_fails_at_its_first_bad_item_and_unknown_field(body):
    lists = {name: [1] * 50 for name, field in body.model_fields.items() if "list[" in str(field.annotation)}
    with pytest.raises(ValidationError) as raised:
        body.model_validate(lists | {f"unknown{number}": 1 for number in range(50)})
    places = [error["loc"] for error in raised.value.errors()]
    assert {step for place in places for step in place if isinstance(step, int)} == ({0} if lists else set())
    assert sum(place[0].startswith("unknown") for place in places) == (body in BODIES)


def test_the_limit_on_open_files_is_raised():
    pytest.importorskip("resource")
    program = (
        "from resource import *; from turnkeeper.cli import serving\n"
        "hard = getrlimit(RLIMIT_NOFILE)[1]; setrlimit(RLIMIT_NOFILE, (100, hard)); serving._raise_open_file_limit()\n"
        "assert getrlimit(RLIMIT_NOFILE)[0] == hard or hard == RLIM_INFINITY"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
