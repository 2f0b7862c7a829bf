import pytest

from nlpkit.tasks.translate.rules import fit_text_rules


@pytest.mark.parametrize(
    ("simple", "compound", "expected"),
    [("Ein Hund läuft.", "Ein Hund, der läuft.", True), ("狗在跑。", "狗在跑，很快。", False)],
)
def test_commas_in_a_tenth_of_the_sources_suffice_except_in_chinese(simple, compound, expected):
    pairs = [(simple, "A dog runs.")] * 90 + [(compound, "A dog that runs fast.")] * 10
    assert fit_text_rules(pairs).has_many_clauses is expected
    assert not fit_text_rules(pairs[:90]).has_many_clauses
