"""Times as people write them, turned into SQL that sorts them."""

import re

ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]

NUMBER = r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_PART = rf"(\d{{1,4}}|(?:{'|'.join(MONTHS)})[a-z]*)(?:st|nd|rd|th)?"
_DATE = rf"{_WEEKDAY}{_PART}([-/. 年]) *{_PART}[-/., 月]+(\d{{1,4}})日?"
_CLOCK = r"(\d{1,2})[:.](\d\d)(?:[:.](\d\d(?:[.,]\d+)?))?[ \x{202f}]*(?:([ap])\.?m\.?)?"
_ZONE = r" *(?:z|utc|gmt)? *(?:([-+])(\d\d?):?(\d\d)?)?"
PATTERN = rf"^(?:{_DATE})?(?:(?:t|[ ,:_]+(?:at )?|^){_CLOCK}{_ZONE})?$"
FIELDS = ["a", "mark", "b", "c", "hour", "minute", "second", "half", "sign", "zone", "zone_minute"]

_SPELLING = re.compile(PATTERN.replace(r"\x{202f}", "\u202f"))


def looks_like_date(text: str) -> bool:
    """Tell whether text is meant as a date, even in a spelling that cannot be read."""
    match = _SPELLING.match(text.lower())
    if match and match[1] and (match[5] or match[2] != "." or re.search(r"\d{4}", text)):
        return True
    has_year = re.search(r"\b(19|20)\d\d", text)
    return bool(has_year and len(text) < 45 and re.search(r"\d:\d\d|^\d{8}T\d{4}", text))


def looks_like_time_of_day(text: str) -> bool:
    match = _SPELLING.match(text.lower())
    return bool(match and not match[1] and ":" in text)


def iso_sql(text: str) -> str:
    """Microseconds for a time that begins with a four-digit year; NULL for any other.

    Only text that may have a zone pays for the slower cast that honours one.
    """
    return f"""CASE WHEN {text} NOT LIKE '____-%' AND {text} NOT LIKE '____/%' THEN NULL
        WHEN regexp_full_match({text}, '\\d{{4}}[-/]\\d\\d[-/]\\d\\d(?:[ T][0-9:.]+)?Z?')
            THEN epoch_us(TRY_CAST({text} AS TIMESTAMP))
        WHEN regexp_matches({text}, '\\d\\d:\\d\\d[0-9:.]*[-+][0-9:]+$')
            THEN epoch_us(TRY_CAST({text} AS TIMESTAMPTZ)) END"""


def cut_sql(text: str) -> str:
    """Where the clock begins, or past the end. Days and clocks recur; whole times do not."""
    colon = f"strpos({text}, ':')"
    return f"""CASE WHEN {colon} > 3 AND {text}[{colon} - 3] = ' ' THEN {colon} - 2
        WHEN {colon} > 3 AND {text}[{colon} - 2] = ' ' THEN {colon} - 1 ELSE 1000 END"""


def number_sql(text: str) -> str:
    return f"TRY_CAST(replace({text}, ',', '.') AS DECIMAL(38, 12))"


def parts_sql(text: str) -> str:
    text = f"regexp_replace(lower({text}), ',? (at )?$', '')"
    text = rf"regexp_replace({text}, '^(\d{{8}})t(\d\d)(\d\d)(\d\d)', '\1 \2:\3:\4')"
    text = rf"regexp_replace({text}, '^(\d{{4}})(\d\d)(\d\d)\b', '\1-\2-\3')"
    return f"regexp_extract({text}, '{PATTERN}', {FIELDS})"


def spelled_sql(parts: str, order: str) -> str:
    """Microseconds for the parts of a time, or NULL. `order` settles dates that leave it open."""
    a, mark, b, c, hour, minute, second, half, sign, zone, zone_minute = (
        f'{parts}."{field}"' for field in FIELDS
    )

    def number(part: str) -> str:
        return f"coalesce(TRY_CAST({part} AS INT), 0)"

    def day(year: str, month: str, day_of_month: str) -> str:
        century = f"CASE WHEN length({year}) = 4 THEN 0 WHEN {year} >= '69' THEN 1900 ELSE 2000 END"
        named = f"coalesce(TRY_CAST({month} AS INT), list_position({MONTHS}, left({month}, 3)))"
        made = f"make_date({century} + {year}::INT, {named}, {day_of_month}::INT)"
        return f"CASE WHEN length({year}) IN (2, 4) THEN TRY(epoch_us({made})) END"

    readings = {"ymd": day(a, b, c), "dmy": day(c, b, a), "mdy": day(c, a, b)}
    midnight = f"""CASE WHEN {a} = '' THEN CASE WHEN {hour} <> '' THEN 0 END
        WHEN {a} >= 'a' THEN {readings["mdy"]}
        WHEN length({a}) = 4 THEN {readings["ymd"]}
        WHEN {b} >= 'a' THEN {readings["dmy"]}
        {f"WHEN {mark} = '.' THEN NULL" if order != "dmy" else ""}
        ELSE {readings[order]} END"""
    hours = f"""CASE {half} WHEN '' THEN {number(hour)}
        ELSE {number(hour)} % 12 + 12 * ({half} = 'p')::INT END"""
    offset = (
        f"(60 * {number(zone)} + {number(zone_minute)}) * CASE {sign} WHEN '-' THEN -1 ELSE 1 END"
    )
    seconds = f"coalesce({number_sql(second)}, 0)"
    is_valid = f"{number(hour)} <= 24 AND {number(minute)} < 60"
    return f"""CASE WHEN {is_valid} THEN {midnight}
        + (60 * {hours} + {number(minute)} - {offset}) * 60000000::BIGINT
        + ({seconds} * 1000000)::BIGINT END"""
