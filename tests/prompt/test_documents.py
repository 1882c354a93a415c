"""A `context` document that does not fit."""

import pytest

from tests.support.basics import flat

CONTRACT = " ".join(f"Clause {n}: the supplier shall deliver within {700 - n} days of purchase." for n in range(700))


@pytest.mark.parametrize("budget", [400, 1000, 8000])
def test_it_keeps_the_passages_that_bear_on_the_message(chat, budget):
    messages, plan = chat.preview(
        "what does clause 351 say?", context=[{"id": "contract", "text": CONTRACT}], budget=budget
    )
    assert "Clause 351: the supplier shall deliver within 349 days of purchase." in flat(messages)
    assert (plan.shortened_ids, "[…]" in flat(messages), plan.tokens <= budget) == (["contract"], True, True)


def test_passages_are_found_in_korean_and_stay_in_their_order(chat):
    filler = "배송은 영업일 기준으로 진행됩니다. " * 400
    text = f"{filler}환불은 열흘 안에 신청하세요. {filler}환불금은 카드로 돌려드립니다. {filler}"
    prompt = flat(chat.preview("환불 규정이 뭐예요?", context=text, budget=2000).messages)
    assert 0 < prompt.index("열흘") < prompt.index("카드로")


def test_with_no_match_it_keeps_its_start_and_is_still_marked_as_cut(chat):
    messages, plan = chat.preview("Summarise this", context=[CONTRACT, "Short."], budget=1000)
    assert ("Clause 0:" in flat(messages), plan.shortened_ids) == (True, ["context:0"])


def test_one_that_fits_is_whole(chat):
    messages, plan = chat.preview("Refunds?", context="Shipping is free. Refunds take five days.")
    assert ("Shipping is free. Refunds take five days." in flat(messages), plan.shortened_ids) == (True, [])
