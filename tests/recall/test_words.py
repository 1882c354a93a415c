"""Search finds a word in another of its forms, in any script."""

import pytest

from tests.support.basics import user
from turnkeeper import Keeper

FOUND_BY = {
    "Я купил квартиру в Казани.": ["квартира", "Казань"],
    "У меня красивая собака.": ["красивый", "собаки"],
    "ذهبت إلى المَكتبة مع أختي": ["مكتبة"],
    "הלכתי לספרייה עם אחותי": ["ספרייה", "הספרייה"],
    "मेरी बहन किताबें पढ़ती है": ["किताब"],
    "Αγόρασα δύο ποδήλατα": ["ποδήλατο"],
    "Mis hijas cantaban canciones en la cocina.": ["canción", "cantar"],
    "Nous avons vendu les chevaux de mon oncle.": ["cheval"],
    "Ich habe mit den Kindern zwei Häuser besichtigt.": ["Haus", "Kinder"],
    "น้องสาวของฉันเลี้ยงกระต่ายสองตัวที่เชียงใหม่": ["กระต่าย", "เชียงใหม่"],
    "หนังสือเดินทางของผมหมดอายุเดือนตุลาคม": ["หมดอายุ"],
    "ខ្ញុំចូលចិត្តផឹកកាហ្វេនៅពេលព្រឹក": ["កាហ្វេ"],
    "あ" * 70 + "明日は歯医者に行きます": ["歯医者"],
    "BasketTotalsService is slow on Mondays.": ["basket totals", "BasketTotalsService", "basket_totals"],
    "The order history page calls parseHTTPResponse.": ["http response", "OrderHistory"],
    "The firmware is written in C++.": ["C++", "c++"],
    "The launcher is written in C#.": ["C#"],
    "We pinned Python 3.12.4 there.": ["3.12.4"],
    "We pinned Python 3.4.12 here.": ["3.4.12"],
}


@pytest.fixture(scope="module")
def users():
    with Keeper(":memory:", rules=False) as keeper:
        for number, text in enumerate(FOUND_BY):
            keeper.user("said").conversation(str(number)).append([user(text)])
            keeper.user("stored").remember(text)
        yield keeper.user("said"), keeper.user("stored")


@pytest.mark.parametrize(("query", "text"), [(query, text) for text, queries in FOUND_BY.items() for query in queries])
def test_a_message_and_a_memory_are_found(users, query, text):
    assert [[hit.text for hit in each.recall(query, limit=1)] for each in users] == [[text], [text]]


def test_another_languages_common_words_find_nothing(users):
    assert users[0].recall("¿Dónde está el paraguas de la vecina?") == []
