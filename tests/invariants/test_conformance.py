import pytest

from turnkeeper import InvalidInput
from turnkeeper.testing import BROKEN, INVARIANTS, Backend, KeeperBackend, check

REASONS = {
    "once": "2 times",
    "corrections": "Lisbon is still in the prompt",
    "trimming": "another prompt",
    "retries": "called the model again",
    "evidence": "what nobody said",
}


@pytest.mark.parametrize("invariant", INVARIANTS)
def test_turnkeeper_holds_and_the_broken_backend_is_caught(invariant):
    assert str(check(KeeperBackend, invariant)) == f"{invariant}: holds"
    verdict = check(BROKEN[invariant], invariant)
    assert not verdict.ok and REASONS[invariant] in verdict.reason
    assert verdict.conversation[0].startswith("[a, key ") and verdict.prompt[-1]["role"] == "user"
    assert verdict.conversation[-1] in str(verdict)


def test_what_is_not_offered_is_not_a_failure_but_doing_nothing_is():
    class Idle(Backend):
        remembers = False

        def send(self, user, conversation, text, key):
            return "Hello"

    assert [check(Idle, name).outcome for name in INVARIANTS] == [
        "fails",
        "not offered",
        "fails",
        "fails",
        "not offered",
    ]
    with pytest.raises(InvalidInput, match="one of once"):
        check(Idle, "speed")


def test_a_backend_that_remembers_nothing_has_shown_nothing_about_evidence():
    class Forgetful(KeeperBackend):
        def send(self, user, conversation, text, key):
            return super().send(conversation, conversation, text, key)

    assert "never remembered" in check(Forgetful, "evidence").reason


def test_a_mistake_in_the_adapter_is_an_error_and_no_verdict():
    class Silent(Backend):
        def send(self, user, conversation, text, key):
            pass

    class Waiting(Backend):
        async def send(self, user, conversation, text, key):
            return "Hello"

    for adapter, cause in ((Silent, "must return a string"), (Waiting, "synchronous")):
        with pytest.raises(InvalidInput, match=cause):
            check(adapter, "retries")


def test_an_adapter_that_cannot_answer_for_the_memory_model_does_not_pass():
    class Mute(KeeperBackend):
        def extraction(self, claim, prompt):
            if claim:
                raise KeyError("no format")
            return super().extraction(claim, prompt)

    with pytest.raises(KeyError, match="no format"):
        check(Mute, "evidence")
