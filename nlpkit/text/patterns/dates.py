"""Calendar dates, months and years. Weekdays and relative dates identify no day on their own."""

import re

_DAY = r"(?:3[01]|[12]\d|0?[1-9])"
_MONTH = r"(?:1[0-2]|0?[1-9])"
_YEAR = r"(?:1\d|20)\d\d"
_TIME = r"(?:T\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?(?:Z|[+-]\d\d:?\d\d)?)"
_MONTH_NAME = (
    r"(?:January|February|March|April|May|June|July|August|September|October|November|December"
    r"|Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)(?![A-Za-z])"
)
_ORDINAL = (
    r"(?:(?:twenty|thirty)[ -])?(?:first|second|third|(?:four|fif|six|seven|eigh|nin)(?:teen)?th"
    r"|tenth|eleventh|twelfth|thirteenth|twentieth|thirtieth)"
)
_DAYS = rf"{_DAY}(?:st|nd|rd|th)?(?:\ ?-\ ?{_DAY}(?:st|nd|rd|th)?)?"
_YEAR_SUFFIX = rf"(?:(?:\ ?,)?\s{{0,2}}(?:of\ )?(?:{_YEAR}|'\d\d)\b)"
_WEEKDAY = r"(?:(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)\.?)"
_YEAR_END = r"\b(?![-./,:]\d|\ \d{3}|\ ?-\ ?\d{4}|%)"
_ERA = r"(?:BCE?|AD|CE)"
_HAN_NUMBER = r"(?:\d{1,2}|[一二三四五六七八九十廿]{1,3})"
_HAN_YEAR = r"(?:\d{2,4}|[〇○零一二三四五六七八九]{2,4})\ ?年"
_HAN_DAY = rf"\ ?(?:{_HAN_NUMBER}(?:[-至到~]{_HAN_NUMBER})?\ ?[日号號]|初[一二三四五六七八九十])"

DATE = re.compile(
    rf"""
    (?![\s,.])(?!(?<=[A-Za-z])[A-Za-z])(?:  # skips most positions quickly
    # Numeric dates are not part of a longer number.
    (?<![\dA-Za-z])(?<!\d[-./])(?:
        {_YEAR}[-./]{_MONTH}[-./]{_DAY}(?:{_TIME}|[日号])?
      | {_DAY}(?:/{_DAY}/|-{_DAY}-|\.{_MONTH}\.(?=\d{{4}})|(?<=\d\d)\.\d\d\.)(?:{_YEAR}|\d\d)
      | {_DAY}\.{_DAY}\.{_YEAR}
      | {_MONTH}/{_YEAR} | (?:19|20)\d\d/(?:0[1-9]|1[0-2])
      | (?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])
      | (?!\d000-){_YEAR}\ ?-\ ?{_YEAR} | 2000-20\d\d | (?:19|20)\d\d-\d\d
      | (?:1\d|20)\d0'?s
    )(?![\dA-Za-z]|[-./]\d{{3}}|\.\d|-\d\d(?![-./]\d{{1,2}}[-./]))
    | \b(?i:(?:{_WEEKDAY}\ ?,?\ (?:the\ )?)?(?:
        {_DAY}[-/]?{_MONTH_NAME}[-/]?(?:{_YEAR}|\d\d)\b
      | {_YEAR}[-/\ ]{_MONTH_NAME}[-/\ ]{_DAY}\b
      | (?:{_DAYS}\s{{0,2}}(?:of\s)?|{_DAY}-|{_ORDINAL}\sof\s){_MONTH_NAME}(?:\.?{_YEAR_SUFFIX})?
      | {_MONTH_NAME}\.?(?:
            (?:\s{{0,2}}(?:the\s)?{_DAYS}|\s(?:the\s)?{_ORDINAL})\b(?![:.]\d){_YEAR_SUFFIX}?
          | -{_DAY}-{_YEAR} | -(?:{_YEAR}|\d\d)\b | {_YEAR_SUFFIX} )
    ))
    | \b(?:\d{{1,4}}\ {_ERA}|AD\ \d{{1,4}})\b
    # A month, a day without a year, or a year that is not recent needs a cue.
    | \b(?i:(?<!ending\ )in|since|from|to|until|till|by|of|during|before|after|between|and
          |around|through|early|late|mid|last|next|this|year|born|died|circa
          |spring|summer|autumn|fall|winter)
      [\s-]({_MONTH_NAME}(?![.,\s]{{0,3}}(?:\d|the\s\d|of\s\d|'\d)|\s{_ORDINAL}|-\d)
            | {_YEAR}{_YEAR_END}(?!\ {_MONTH_NAME}))
    | \(\ ?({_YEAR})\ ?\)
    | \b(?<![-\#$+/])(?<!\d[.,:)\s])(?<!\d\)\s)(?:19\d\d|20[0-3]\d)(?<!00){_YEAR_END}(?!\ ?年)
    | \b(?i:on|by|due|until|from)\s({_DAY}/{_DAY})\b(?![/.]\d)
    | (?<!\d)(?:
        (?:{_HAN_YEAR}\ ?)?(?:{_HAN_NUMBER}|[正腊元](?=月{_HAN_DAY}))\ ?月(?:{_HAN_DAY}|份)?
      | (?:公元前?|民国)\d{{1,4}}年(?!\d) | (?:{_YEAR}|[一二][〇○零一二三四五六七八九]{{3}})\ ?年代?
      | {_DAY}日 ))
    """,
    re.VERBOSE | re.ASCII,
)
