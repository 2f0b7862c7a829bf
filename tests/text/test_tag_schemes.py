import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nlpkit.text.tag_schemes import (
    count_invalid_spans,
    detect_scheme,
    spans_to_iob2,
    to_bioes,
    to_iob2,
    to_spans,
)

SPANS = [(0, 3, "A"), (3, 4, "A"), (5, 6, "WORK-OF-ART")]
TAGS_BY_SCHEME = {
    "IOB1": "I-A I-A I-A B-A O I-WORK-OF-ART",
    "IOB2": "B-A I-A I-A B-A O B-WORK-OF-ART",
    "BIOES": "B-A I-A E-A S-A O S-WORK-OF-ART",
    "BILOU": "B-A I-A L-A U-A O U-WORK-OF-ART",
    "BMES": "B-A M-A E-A S-A O S-WORK-OF-ART",
}
iob_tags = st.lists(st.sampled_from(["O", "B-A", "I-A", "B-B-C", "I-B-C"]), max_size=10)
property_settings = settings(derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize("scheme", TAGS_BY_SCHEME)
def test_every_scheme_is_detected_and_decoded(scheme):
    tags = TAGS_BY_SCHEME[scheme].split()
    assert detect_scheme([tags]) == scheme
    assert to_spans(tags) == SPANS
    assert to_iob2(tags) == TAGS_BY_SCHEME["IOB2"].split()
    assert count_invalid_spans(tags, scheme) == 0


@pytest.mark.parametrize(
    ("tags", "scheme"),
    [
        ("", None),
        ("DT NN-TL -LRB-", None),
        ("O B I E S M N V", None),
        ("B-PER I-PER NOUN", None),
        ("S M L M S", None),
        ("E B M B B I", None),
        ("O O", "IOB2"),
        ("B I O B", "IOB2"),
        ("I I O I", "IOB1"),
        ("B M E S", "BMES"),
        ("B E S", "BMES"),
        ("B-A O B-A O I-A", "IOB2"),
    ],
)
def test_detect_scheme_on_non_span_untyped_and_invalid_tags(tags, scheme):
    assert detect_scheme([tags.split()]) == scheme


@pytest.mark.parametrize(
    ("tags", "scheme", "invalid_count"),
    [
        ("I-A I-A O B-A I-B", "IOB2", 2),
        ("B-A I-A B-A", "IOB1", 1),
        ("B-A O E-A S-A I-A", "BIOES", 3),
    ],
)
def test_invalid_spans_are_counted(tags, scheme, invalid_count):
    assert count_invalid_spans(tags.split(), scheme) == invalid_count


def test_untyped_tags_stay_untyped():
    assert to_iob2(["B", "M", "E", "S"]) == ["B", "I", "I", "B"]


@property_settings
@given(iob_tags)
def test_schemes_round_trip(tags):
    spans = to_spans(tags)
    assert to_spans(spans_to_iob2(spans, len(tags))) == spans
    assert to_iob2(to_bioes(tags)) == to_iob2(tags)
    assert count_invalid_spans(to_bioes(tags), "BIOES") == 0
    assert count_invalid_spans(to_iob2(tags), "IOB2") == 0


@property_settings
@given(iob_tags)
def test_spans_match_seqeval(tags):
    from seqeval.metrics.sequence_labeling import get_entities

    assert to_spans(tags) == [(first, last + 1, label) for label, first, last in get_entities(tags)]
