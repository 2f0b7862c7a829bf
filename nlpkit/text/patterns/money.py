"""Amounts with a currency symbol, code or name."""

import re

_SYMBOL = r"[$¢£¤¥\u0e3f\u20a0-\u20c0]"
_CODE = (
    "USD|EUR|GBP|JPY|CNY|RMB|HKD|TWD|NTD|SGD|AUD|CAD|NZD|CHF|INR|KRW|RUB|BRL|MXN|ZAR|SEK|NOK|DKK"
    "|PLN|AED|THB|MYR|IDR|BTC"
)
_NAME = (
    r"(?:(?:US|U\.S\.|Canadian|Australian|Hong\ Kong|British|Swiss|Chinese|Japanese)\ )?"
    r"(?:(?:dollar|euro|pound|cent|buck|rupee|peso|franc|ruble|rouble|dirham)s?(?:\ sterling)?"
    r"|pence|quid|yuan|yen|renminbi|kronor|kroner)"
)
_DIGITS = r"(?:\d{1,20}+(?:[,.']\d{1,20}+|[\ ，]\d{3}(?![\d/-])){0,8}+|\.\d{1,4}+)"
_SCALE = r"(?:[\s-]?(?i:thousand|[mb]illion|trillion|mln|bln|lakh|crore)\b|(?i:k|mm?|mn|bn?)\b)"
_AMOUNT = rf"{_DIGITS}{_SCALE}?(?:-{_DIGITS}{_SCALE}?(?![\d/-]))?"
_NUMBER_WORD = (
    "(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven"
    "|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|[mb]illion)"
)
_HAN_DIGIT = "[零〇一二两三四五六七八九十百千万亿壹贰叁肆伍陆柒捌玖拾佰仟萬億兩]"
_HAN_SCALE = "(?:\\ ?[多余]?[十百千万亿萬億]{1,3}\\d{0,4})"
_HAN_CURRENCY = (
    "人民[币幣]|美[元金]|[欧歐]元|英[镑鎊]|日[元圆]|韩元|港[元币幣]|新?台[币幣]|澳元|加元|卢布|法郎"
)
_HAN_AMOUNT = (
    rf"(?:{_AMOUNT}{_HAN_SCALE}{{0,3}}|[数几]?{_HAN_DIGIT}{{1,24}}+(?:点{_HAN_DIGIT}{{1,6}})?)"
)
_HAN_FRACTION = rf"(?:零?(?:\d|{_HAN_DIGIT})[角毛分]){{0,2}}"

MONEY = re.compile(
    rf"""
    (?![\s,])(?!(?<=[A-Za-z])[A-Za-z])(?:  # skips most positions quickly
    (?:(?:\b[A-Z]{{1,3}})?{_SYMBOL}{{1,3}}|\b(?i:{_CODE})|\b[Rr]s\.?|{_HAN_CURRENCY})\s?
    {_AMOUNT}{_HAN_SCALE}{{0,3}}(?:\ ?(?:(?:{_CODE})\b|元整?))?
    | (?<![\dA-Za-z])(?<!\d[,.]){_AMOUNT}[\s-]?(?:{_SYMBOL}(?!\ ?\d)|(?i:{_CODE}|{_NAME})\b)
    | \b(?i:{_NUMBER_WORD}(?:[\s-](?:and\s)?{_NUMBER_WORD}){{0,12}}[\s-]{_NAME})\b
    | (?:{_HAN_CURRENCY})?(?<!\d)(?<!\d[,.])
      (?!{_HAN_DIGIT}块(?!钱))(?!一元[一二化论])(?!{_HAN_DIGIT}[圆角])        # 一块: "together"
      {_HAN_AMOUNT}[多余]?\ ?
      (?:{_HAN_CURRENCY}|[元圆块塊]{_HAN_FRACTION}(?:钱|整|{_HAN_CURRENCY})?|[角毛分]钱))
    """,
    re.VERBOSE | re.ASCII,
)
