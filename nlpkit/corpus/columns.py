"""The fields of a record, and the assignment of table columns or JSON keys to them."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

from nlpkit.corpus.lines import format_value
from nlpkit.corpus.options import Column, format_flag
from nlpkit.errors import NlpkitError

# An amount, a date or a time. Repetitions are bounded, so that a long cell fails quickly.
_NUMERIC_CELL = re.compile(
    r"[-+(−$€£¥￥ ]{0,4}\d(?:[-+\d.,:/'’%()$€£¥元年月日\s]|[TeE](?=[-+\d])){0,40}Z?"
)
_ID_NAMES = {"", "id", "idx", "index", "no", "row", "unnamed0", "rowid", "uid"}
_LANGUAGE_NAME = re.compile(
    "en|eng|english|de|deu|ger|german|deutsch|fr|fra|french|es|spa|spanish|it|ita|italian|pt|por|"
    "portuguese|nl|nld|dutch|ru|rus|russian|zh|zho|cmn|cn|zhcn|zhtw|enus|engb|chinese|mandarin|"
    "ja|jpn|japanese|ko|kor|korean|ar|ara|arabic|hi|hin|hindi|tr|tur|turkish|pl|pol|polish|cs|ces|"
    "czech|sv|swe|swedish|fi|fin|finnish|ro|romanian|vi|vietnamese|中文|英文|汉语|英语"
)


def normalize_column_name(name: object) -> str:
    """Remove case, spaces and punctuation: "Gold Label " becomes "goldlabel"."""
    return _normalize_name(str(name))


@lru_cache(maxsize=256)  # each JSON object repeats its keys
def _normalize_name(name: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


@dataclass(frozen=True)
class FieldSpec:
    name: str
    option_name: str  # the ReadOptions field that selects the column
    aliases: str  # normalized column names, space-separated; the first has priority
    column: Column = None  # the user's selection

    @property
    def flag(self) -> str:
        return format_flag(self.option_name)

    @property
    def column_number(self) -> int | None:
        return int(str(self.column)) if re.fullmatch("[0-9]{1,9}", str(self.column)) else None

    @property
    def is_selected_by_name(self) -> bool:
        return self.column is not None and self.column_number is None

    def match_names(self, names: Sequence[str]) -> list[int]:
        """Return the indices of the best matches for `column`, or else for `aliases`."""
        if self.is_selected_by_name:
            best = [i for i, name in enumerate(names) if name.strip() == self.column]
            aliases = [normalize_column_name(self.column)]
        else:
            aliases = self.aliases.split()
            best = [i for i, name in enumerate(names) if normalize_column_name(name) == aliases[0]]
        return best or [i for i, name in enumerate(names) if normalize_column_name(name) in aliases]


TEXT = FieldSpec(
    "text",
    "text_column",
    "text sentence review content comment tweet message body document doc utterance phrase "
    "question query input texts sentences reviews reviewtext commenttext tweettext fulltext "
    "feedback features sequence frames x 文本 内容 评论 句子",
)
LABEL = FieldSpec(
    "label",
    "label_column",
    "label class category sentiment target intent topic polarity goldlabel gold labels tag y "
    "output rating stars classlabel cats 标签 类别 分类",
)
VALUE = FieldSpec(
    "value", "value_column", "value score rating target label y stars output 分数 评分 数值"
)
SOURCE = FieldSpec(
    "source",
    "source_column",
    "source src input sourcetext sourcesentence srctext original question prompt article "
    "document text 原文",
)
TARGET = FieldSpec(
    "target",
    "target_column",
    "target tgt trg output targettext targetsentence tgttext translation reference answer "
    "response completion summary headline title 译文",
)
TOKENS = FieldSpec("tokens", "token_column", "tokens words token word form")
TAGS = FieldSpec(
    "tags", "tag_column", "tags nertags tag ner labels label nertag upos postags pos bio"
)
AUDIO = FieldSpec(
    "audio",
    "audio_column",
    "audio path file filename filepath wav audiopath audiofile audiofilepath wavpath wavfilename "
    "recording frames",
)
TRANSCRIPT = FieldSpec(
    "transcript", "text_column", "text transcript transcription sentence target label words"
)
DATE = FieldSpec(
    "date",
    "date_column",
    "date datetime timestamp time day month year period ds week quarter yearmonth weeknumber "
    "datum fecha 日期 时间 年份 月份",
)


def is_id_column(name: str) -> bool:
    return normalize_column_name(name) in _ID_NAMES


def find_language_columns(names: Sequence[str]) -> list[int]:
    return [i for i, x in enumerate(names) if _LANGUAGE_NAME.fullmatch(normalize_column_name(x))]


def count_named_fields(fields: Sequence[FieldSpec], row: list[str]) -> int:
    """Return how many of `fields` have a column name in `row`."""
    names = [cell if len(cell) < 100 else "" for cell in row]
    if fields[0].name == "source" and len({names[i] for i in find_language_columns(names)}) > 1:
        return len(fields)
    matches = [field.match_names(names) for field in fields]
    return min(sum(map(bool, matches)), len(set(chain(*matches))))


def find_selected_column(field: FieldSpec, names: Sequence[str], location: str) -> int | None:
    """Return the index of `field.column`, or None if the user selected no column."""
    if field.column is None:
        return None
    if field.column_number is not None and 1 <= field.column_number <= len(names):
        return field.column_number - 1
    matches = field.match_names(names) if field.is_selected_by_name else []
    # A column's name may be a number, such as a year.
    matches = matches or [i for i, name in enumerate(names) if name.strip() == str(field.column)]
    if len(matches) != 1:
        raise NlpkitError(
            f"{location}: there is {'more than one' if matches else 'no'} column "
            f"{format_value(field.column)}. Set {field.flag} to one of: {format_columns(names)}"
        )
    return matches[0]


def resolve_columns(
    fields: Sequence[FieldSpec], names: Sequence[str], location: str, hint: str = ""
) -> list[int]:
    """Return each field's column: by option, alias, language name, or else by elimination."""
    indices = [find_selected_column(field, names, location) for field in fields]
    if len(fields) == 2 and indices[0] is not None and indices[0] == indices[1]:
        raise NlpkitError(f"{location}: {fields[0].flag} and {fields[1].flag} are the same column.")
    for field_index, field in enumerate(fields):
        matches = field.match_names(["" if i in indices else name for i, name in enumerate(names)])
        if indices[field_index] is None and len(matches) == 1:
            indices[field_index] = matches[0]
    unresolved = [field for field, index in zip(fields, indices, strict=True) if index is None]
    candidates = [i for i in find_language_columns(names) if i not in indices]
    if fields[0].name != "source" or len(candidates) != len(unresolved):
        candidates = [i for i, x in enumerate(names) if i not in indices and not is_id_column(x)]
        if unresolved and not len(unresolved) == len(candidates) == 1:
            raise create_column_error(unresolved, names, location, hint)
    return [candidates.pop(0) if index is None else index for index in indices]


def validate_text_column(
    field: FieldSpec, index: int, names: Sequence[str], cells: Sequence[str], location: str
) -> None:
    """Reject a text column, resolved only by elimination, that has numbers, dates or labels."""
    if field.name != "text" or field.column is not None or index in field.match_names(names):
        return
    numeric_count = sum(bool(_NUMERIC_CELL.fullmatch(cell)) for cell in cells)
    if numeric_count * 2 > len(cells) or normalize_column_name(names[index]) in ("label", "score"):
        raise create_column_error([field], names, location)


def create_column_error(
    fields: Sequence[FieldSpec], names: Sequence[str], location: str, hint: str = ""
) -> NlpkitError:
    return NlpkitError(
        f"{location}: cannot identify the {' or '.join(f.name for f in fields)} column. Select "
        f"with {' and '.join(f.flag for f in fields)} from: {format_columns(names)}{hint}"
    )


def format_columns(names: Sequence[str]) -> str:
    text = ", ".join(f"{i} {format_value(name.strip())}" for i, name in enumerate(names[:40], 1))
    return text + (", ..." if len(names) > 40 else "")
