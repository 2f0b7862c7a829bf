"""Several annotations of one text, as annotation tools store them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from nlpkit.corpus.builder import CorpusBuilder, Items, Location, Record, format_count
from nlpkit.corpus.lines import format_value


def parse_item[T](item: Any, item_type: type[T], location: Location, builder: CorpusBuilder) -> T:
    """Validate an exported object against `item_type`."""
    try:
        return msgspec.convert(item, item_type)
    except msgspec.ValidationError as error:
        message = f"the object differs from the export format: {error}. Export it again."
        raise builder.create_error(location, message) from None


def merge_annotations(groups: Iterable[list[Record]], builder: CorpusBuilder) -> Items:
    """Yield a (text, targets) pair per group. A record's target is a list of labels or spans."""
    strategy, merged_count = builder.options.annotations, 0
    for records in groups:
        keys = [frozenset(map(_get_key, targets)) for _, _, targets in records]
        counts, first_records = Counter(keys), dict(zip(keys[::-1], records[::-1], strict=True))
        selected_keys = list(counts)
        if len(counts) > 1 and strategy is None:
            raise builder.create_error(
                first_records[selected_keys[1]][0],
                f"the annotations of {format_value(records[0][1])} disagree. Keep one, or set "
                "--annotations majority or --annotations all.",
            )
        if len(counts) > 1 and strategy == "majority":
            (key, count), (_, second_count) = counts.most_common(2)
            if count == second_count:
                builder.skip_row(records[0][0], "annotations tied")
                continue
            selected_keys = [key]
        merged_count += len(records) > len(selected_keys)
        for location, text, targets in map(first_records.__getitem__, selected_keys):
            yield location, (text, targets)
    if merged_count:
        builder.notices.append(
            f"several annotations merged for {format_count(merged_count, 'text')}"
        )


def _get_key(target: Any) -> str:
    if isinstance(target, Mapping):  # a span, which also has keys such as an ID or a score
        return repr([target.get(key) for key in ("start", "end", "label", "labels")])
    return repr(target)
