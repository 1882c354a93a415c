"""Recall with an embedder plugged in."""

import json
import threading

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.support.basics import sql, user
from turnkeeper import InvalidInput, Keeper, ModelError, NotConfigured
from turnkeeper.testing import MockOpenAIServer

# Words that only the embedder knows to be alike.
TOPICS = [("zorb", "blick"), ("fnord", "quux"), ("wug", "dax")]


def embedder(order=(0, 1, 2)):
    def embed(texts):
        return [
            [*(float(any(word in text for word in TOPICS[at])) for at in order), 0.1, order[0] / 10] for text in texts
        ]

    return embed


def fill(keeper):
    ada = keeper.user("ada")
    ids = [ada.conversation(word).append([user(f"Here is a {word}.")])[0].id for word, _ in TOPICS]
    keeper.settle()
    return ada, ids


def found(ada, query):
    return [hit.id for hit in ada.recall(query)]


def test_an_embedder_finds_messages_and_memories_for_searches_and_turns(open_keeper):
    ada, ids = fill(keeper := open_keeper(embedder=embedder()))
    fact = ada.remember("The user owns a fnord")
    keeper.settle()
    assert (found(ada, "blick"), found(ada, "quux")) == ([ids[0]], [fact.id, ids[1]])
    assert ada.recall("blick")[0].signals["embedding"] > 0
    assert ada.conversation("new").send("Where is my blick?").plan.recalled_ids == [ids[0]]
    assert ada.conversation("newer").preview("How do volcanoes form?").plan.recalled_ids == []
    ada.forget(fact.id)
    assert found(ada, "quux") == [ids[1]]


def test_vectors_of_two_models_are_never_compared_and_search_works_meanwhile(open_keeper, database):
    _, ids = fill(open_keeper(embedder=embedder(), background=False))
    other = open_keeper(embedder=embedder((1, 2, 0)), background=False)
    ada = other.user("ada")
    assert (found(ada, "blick"), found(ada, "zorb")) == ([], [ids[0]])
    other.settle()
    assert found(ada, "blick") == [ids[0]]
    other.rebuild()
    assert (sql(database, "SELECT count(*) FROM tk_vectors"), found(ada, "blick")) == ([(3,)], [ids[0]])


def test_a_failing_embedder_costs_no_turn_and_is_not_hidden(open_keeper, caplog):
    keeper = open_keeper(embedder=lambda texts: [[1.0]], backoff=[], background=False)
    ada, ids = fill(keeper)
    assert ada.conversation("new").send("Where is my zorb?").plan.recalled_ids == [ids[0]]
    assert ("embedder failed" in caplog.text, [job.status for job in keeper.jobs()]) == (True, ["parked"])
    with pytest.raises(ModelError, match="one vector of finite numbers for each text"):
        ada.recall("zorb")


def test_the_embedder_is_called_in_no_transaction_and_never_for_a_private_conversation(open_keeper):
    seen = []

    def embed(texts):
        seen.extend(texts)
        writer = threading.Thread(target=lambda: keeper.user("ada").conversation("log").record("call"))
        writer.start()
        writer.join(10)
        assert not writer.is_alive()
        return embedder()(texts)

    keeper = open_keeper(embedder=embed, background=False)
    keeper.user("ada").conversation("open").send("a zorb")
    keeper.user("ada").conversation("private", memory=False).send("a fnord")
    keeper.settle()
    assert (seen.count("a zorb"), "a fnord" in seen, keeper.jobs()) == (2, False, [])


def test_an_openai_compatible_endpoint(monkeypatch):
    with MockOpenAIServer(embedder=embedder()) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        with Keeper(":memory:", embedder="openai:small") as keeper:
            keeper.user("ada").conversation("blank").append([user(" ")])
            ada, ids = fill(keeper)
            assert (found(ada, "dax"), keeper.jobs()) == ([ids[2]], [])


def test_a_local_onnx_model(tmp_path):
    words = ["[PAD]", "[UNK]", *(word for pair in TOPICS for word in pair)]
    table = np.array([[0, 0, 0, 9], [0, 0, 0, 0.1], *np.eye(4)[:3].repeat(2, axis=0)], np.float32)
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["states"])],
        "words",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, [None, None])],
        [helper.make_tensor_value_info("states", TensorProto.FLOAT, [None, None, 4])],
        [numpy_helper.from_array(table, "table")],
    )
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), tmp_path / "model.onnx"
    )
    model = {"type": "WordLevel", "unk_token": "[UNK]", "vocab": {word: at for at, word in enumerate(words)}}
    (tmp_path / "tokenizer.json").write_text(
        json.dumps({"version": "1.0", "pre_tokenizer": {"type": "Whitespace"}, "model": model})
    )
    with Keeper(":memory:", embedder=f"onnx:{tmp_path}") as keeper:
        ada, ids = fill(keeper)
        assert found(ada, "quux") == [ids[1]]


@pytest.mark.parametrize(("choice", "error"), [("small", InvalidInput), ("onnx:nowhere", NotConfigured)])
def test_an_unusable_embedder_is_refused_at_once(choice, error):
    with pytest.raises(error):
        Keeper(":memory:", embedder=choice)
