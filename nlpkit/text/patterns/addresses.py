"""E-mail addresses and URLs. Where a pattern has a group, that group is the entity."""

import re

_ALPHANUMERIC = r"[^\W\u2e80-\U0010ffff]"  # excludes Han characters, which may adjoin an address
_LOCAL = rf"(?:{_ALPHANUMERIC}|[.%+'&-])"
_LABEL = rf"{_ALPHANUMERIC}(?:{_ALPHANUMERIC}|-){{0,62}}+"
_AT = r"(?: ?[\[({<] ?(?:at|AT|@) ?[\])}>] ?| @ )"
_DOT = r"(?:\.| ?[\[({<] ?(?:dot|DOT|\.) ?[\])}>] ?| (?:dot|DOT) )"
_TOP_LEVEL_DOMAINS = (
    "com|org|net|edu|gov|mil|int|info|biz|io|ai|co|app|dev|xyz|top|site|online|shop|tech|cloud|vip"
    "|me|tv|ly|cc|eu|cn|hk|tw|mo|sg|jp|kr|uk|ie|de|fr|nl|ch|se|dk|fi|es|ru|ca|au|nz|za|br|mx"
)

EMAIL = re.compile(
    rf"""
    (?<![A-Za-z])(?<!{_LOCAL})[.%+'&-]*+
    ({_LOCAL}++(?:
        @(?![\d.]{{1,9}}(?:[ap]m)?(?![\w-]|\.\w)){_LABEL}(?:\.{_LABEL}){{0,8}}
      | (?-x:{_AT}){_LABEL}(?:(?-x:{_DOT}){_LABEL}){{0,7}}(?-x:{_DOT})[A-Za-z]{{2,24}}
      | (?-x: (?:at|AT) {_LABEL}(?: (?:dot|DOT) {_LABEL}){{1,4}})
    ))
    | ([\u4e00-\u9fff]{{1,4}}@(?:{_LABEL}\.){{1,8}}[A-Za-z]{{2,24}})
    """,
    re.VERBOSE,
)

_URL_CHARACTER = rf"(?:[#$%&*+/=@\\^_|~-]|{_ALPHANUMERIC})"
# Punctuation counts only inside a URL, brackets only in pairs, and Han only as a whole value.
_URL_TAIL = (
    rf"(?:[.,:;!?']{{0,8}}+{_URL_CHARACTER}|[(\[](?:{_URL_CHARACTER}|[.,:']){{0,100}}+[)\]]"
    r"|(?<=[/=])[\u4e00-\u9fff]++)*+"
)
_OCTET = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"
_HOST_END = r"(?![A-Za-z0-9@-])"

URL = re.compile(
    rf"""
    (?=[A-Za-z0-9])(?<![A-Za-z])(?:
    (?i:[a-z]{{2,10}}://|mailto:|www\.(?=\w)){_URL_TAIL}
    | (?<![A-Za-z0-9@_-])(?<![A-Za-z0-9]\.)
      (?: (?:[A-Za-z0-9][A-Za-z0-9-]{{0,62}}+\.){{1,8}}
          (?: (?i:com|org|net|edu|gov) | {_TOP_LEVEL_DOMAINS} | {_TOP_LEVEL_DOMAINS.upper()}
            | [a-z]{{2,6}}(?=/\w) )
          (?:\.[a-z]{{2}}(?![a-z]))?{_HOST_END}
        | (?:{_OCTET}\.){{3}}{_OCTET}{_HOST_END}(?!\.\d) )
      (?::\d{{2,5}})?(?:(?=/|[?\#]\w){_URL_TAIL})?)
    """,
    re.VERBOSE,
)
