"""Times as people write them, turned into SQL that sorts them."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache

ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]

# Hours ahead of UTC.
ZONES = {
    "z": 0, "ut": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2,
    "mez": 1, "mesz": 2, "eet": 2, "eest": 3, "msk": 3, "jst": 9, "kst": 9, "awst": 8,
    "acst": 9.5, "acdt": 10.5, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13, "ast": -4,
    "adt": -3, "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8,
    "pdt": -7, "akst": -9, "akdt": -8, "hst": -10,
}  # fmt: skip
# Other parts of the world use these names too. Beside its partner, each has the meaning above.
PARTNERS = {"ast": "adt", "bst": "gmt", "cst": "cdt"}

LONGEST_TIME = 100
NUMBER = r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?"
# Dates without marks. A spreadsheet drops the first digit of 01022024.
YEAR_LAST = r"([0-3]?\d)([0-3]\d)((?:19|20)\d\d)"
YEAR_FIRST = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d([0-2]\d[0-5]\d[0-5]\d)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_PART = rf"(\d{{1,4}}|(?:{'|'.join(MONTHS)})[a-z]*)(?:st|nd|rd|th)?"
_DATE = rf"{_WEEKDAY}{_PART}([-/. 年]) *{_PART}[-/., 月]+(\d{{1,4}})日?"
_CLOCK = r"(\d{1,2})[:.](\d\d)(?:[:.](\d\d(?:[.,]\d+)?))?[ \x{202f}]*(?:([ap])\.?m\.?)?"
# None begins with "er", or America would be read as "am" in Erica. DuckDB has no lookahead.
_REGION = r"(?:[a-df-z]|e[a-qs-z])[a-z]*/[a-z_/]+(?:-[a-z_]+)*"
_ZONE = rf" *(z|ut|[a-z]{{3,4}}|{_REGION})? *(?:([-+])(\d\d?):?(\d\d)?)?"
PATTERN = rf"^(?:{_DATE})?(?:(?:t|[- ,:_]+(?:at |@ )?|^){_CLOCK}{_ZONE})?$"
FIELDS = [
    "a", "mark", "b", "c", "hour", "minute", "second", "half", "zone", "sign", "ahead", "minutes"
]  # fmt: skip

NO_YEAR = "0004"
"""Stands in for a year that is not written. It is a leap year, and no log's own."""
_MONTH = f"(?:{'|'.join(MONTHS)})[a-z]*"
# These bring rarer spellings into the pattern's form. Python and DuckDB read both sides alike.
REWRITES = [
    (r"^\[([^\]]*)$|^([^\[]*)\]$|^\[([^\]]*)\]$", r"\1\2\3"),
    (r"^(\d\d?)\.(\d\d?)\.? $", r"\1/\2"),
    (rf"^(\d\d?)({_MONTH})(\d\d(?:\d\d)?)(?:[: ]|$)", r"\1-\2-\3 "),  # SAS and Stata
    (r",? +(at |@ )?$", ""),
    (r"^(\d\d?:\d[\d:.]*(?: ?[ap]m)?),? +(\d+[-/.]\d+[-/.]\d+)$", r"\2 \1"),  # the clock first
    (r"^(\d{4}):(\d\d):(\d\d)\b|^(\d{4})\. (\d\d?)\. (\d\d?)\.", r"\1\4-\2\5-\3\6"),
    (r"^(\d{4}-\d\d-\d\d)[-t _](\d\d)-(\d\d)-(\d\d)", r"\1 \2:\3:\4"),  # as in files' names
    (r"^(\d{8})[-t _](\d\d)(\d\d)\b", r"\1 \2:\3"),
    (r"( \d\d?)[h時](\d\d)分?$", r"\1:\2"),
    (r"([-/.]\d+,? \d\d?)( ?[ap]m)$|^(\d{4}-\d\d-\d\d[t ]\d\d)$", r"\1\3:00\2"),  # an hour alone
    (r"^(\d{4}-\d\d)$", r"\1-01"),
    (r"(\dz|[-+]\d\d:?\d\d) *[(\[].*", r"\1"),  # a zone's long name
    (rf"[(\[]({_REGION}(?:[-+]\d\d?)?)[)\]]$", r" \1"),
    (r"^(\d{8})(\d{6})$", r"\1 \2"),
    (r"^(\d{6,8})[-t _](\d?\d)(\d\d)(\d\d)", r"\1 \2:\3:\4"),
    (rf"^{YEAR_LAST}\b", r"\1/\2/\3"),
    (r"^(\d{4})(\d\d)(\d\d)\b", r"\1-\2-\3"),
    (r"^(\d\d)(\d\d)(\d\d)($| )", r"\1/\2/\3\4"),
    (rf"^({_WEEKDAY}{_MONTH}\.? +\d\d?|\d\d?[-/](?:\d\d?|{_MONTH})|\d\d? {_MONTH})($| +\d\d?:)",
        rf"\1 {NO_YEAR}\2"),
    (r"(\D\d{4}):", r"\1 "),  # as web servers write it
    # After a colon, a fraction is a number of milliseconds, which need not be padded.
    (r"(\d:\d\d?:\d\d?):(\d)\b", r"\1.00\2"),
    (r"(\d:\d\d?:\d\d?):(\d\d)\b", r"\1.0\2"),
    (r"(\d:\d\d?:\d\d?):(\d)", r"\1.\2"),
    (r"(\d):(\d):", r"\1:0\2:"),
    (r"(:\d\d):(\d)\b", r"\1:0\2"),
    (r"([.,]\d{6})\d+", r"\1"),  # nanoseconds are read apart
]  # fmt: skip


@cache
def _compiled() -> tuple[re.Pattern[str], list[tuple[re.Pattern[str], str]]]:
    rewrites = [(re.compile(pattern), replacement) for pattern, replacement in REWRITES]
    return re.compile(PATTERN.replace(r"\x{202f}", "\u202f")), rewrites


@lru_cache(1 << 12)
def _parts(text: str) -> re.Match[str] | None:
    """Match text that could be a time by itself. Bare digits and `1-5` need a column's name."""
    if (
        len(text) > LONGEST_TIME
        or not re.search(r"\d\D+\d", text)
        or re.fullmatch(r"\d+[-/.]\d+", text)
    ):
        return None
    spelling, rewrites = _compiled()
    text = text.lower()
    for pattern, replacement in rewrites:
        text = pattern.sub(replacement, text, 1)
    return spelling.match(text)


def looks_like_date(text: str) -> bool:
    """Tell whether text is meant as a date, even in a spelling that cannot be read."""
    match = _parts(text)
    if match and match[1] and (match[5] or match[2] != "." or re.search(r"\d{4}", text)):
        return True
    has_year = re.search(r"\b(19|20)\d\d", text)
    return bool(has_year and len(text) < 45 and re.search(r"\d:\d\d|^\d{8}T\d{4}", text))


def looks_like_time_of_day(text: str) -> bool:
    match = _parts(text)
    if not match or match[1] or ":" not in text:
        return False
    return match[9] in (None, *ZONES) or "/" in match[9]


def may_name_regions(pieces: Sequence[str]) -> bool:
    """Tell whether some piece of a time may have a zone such as `Europe/Berlin`."""
    return bool(re.search("/(?<=[A-Za-z]/)[A-Za-z]", "\n".join(pieces)))


def looks_cut_short(text: str, others: list[str]) -> bool:
    """Tell whether text has the shape of only the beginning of each of some times."""

    def begins_all(digits: str) -> bool:
        bare = (re.sub(r"(:\d\d:\d\d)[.,]\d+", r"\1", x) for x in (text, *others))  # fractions vary
        own, *shapes = (re.sub(digits, "0", re.sub("[A-Za-z]+", "a", x)) for x in bare)
        return all(shape.startswith(own) and shape != own for shape in shapes)

    are_times = all(looks_like_date(x) or looks_like_time_of_day(x) for x in others)
    is_padded = any(re.search(r"(?<!\d)0\d(?!\d)", x) for x in others)
    is_cut = begins_all(r"\d+") or (is_padded and begins_all(r"\d"))
    return len(others) > 1 and are_times and is_cut


def iso_sql(text: str) -> str:
    """Microseconds for a time that begins with a four-digit year; NULL for any other.

    Only text with a rare form of zone pays for the slower cast that honours any.
    """
    minutes = f"(TRY_CAST({text}[-5:-4] AS INT) * 60 + TRY_CAST({text}[-2:] AS INT))"
    return f"""CASE WHEN {text} LIKE '____-__-_____:__:__'
            THEN epoch_us(TRY_CAST({text} AS TIMESTAMP))
        WHEN {text} LIKE '____-__-__' THEN epoch_us(TRY_CAST({text} AS DATE))
        WHEN {text} LIKE '____-__-_____:__:__%___:__' AND {text}[-6] IN ('+', '-')
            THEN epoch_us(TRY_CAST({text}[:-7] AS TIMESTAMP))
                - {minutes} * if({text}[-6] = '+', 60000000, -60000000)::BIGINT
        WHEN {text} NOT LIKE '____-%' AND {text} NOT LIKE '____/%' THEN NULL
        WHEN regexp_full_match({text}, '\\d{{4}}[-/]\\d\\d[-/]\\d\\d(?:[ T][0-9:.]+)?Z?')
            THEN epoch_us(TRY_CAST({text} AS TIMESTAMP))
        WHEN regexp_matches({text}, '\\d\\d:\\d\\d[0-9:.]*[-+][0-9:]+$')
            THEN epoch_us(TRY_CAST({text} AS TIMESTAMPTZ)) END"""


def nanos_sql(text: str) -> str:
    """The nanoseconds past the last whole microsecond, which DuckDB's zoned times drop."""
    digits = rf"regexp_extract({text}, '\d:\d\d?[.,:]\d{{6}}(\d{{1,3}})', 1)"
    return f"rpad({digits}, 3, '0')::SMALLINT"


def year_before_clock_sql(text: str) -> str:
    """Java, C and `date` write the year last: Tue Mar 03 10:00:00 CET 2020."""
    pattern = r"^(\pL+ +\pL+ +\d\d?) +(\d\d?:\d.*) (\d{4})$"
    return rf"if({text} >= 'A', regexp_replace({text}, '{pattern}', '\1 \3 \2'), {text})"


def cut_sql(text: str) -> str:
    """Where the clock begins, or past the end. Days and clocks recur; whole times do not."""
    colon = f"strpos({text}, ':')"
    return f"""CASE WHEN {colon} > 3 AND {text}[{colon} - 3] = ' ' THEN {colon} - 2
        WHEN {colon} > 3 AND {text}[{colon} - 2] = ' ' THEN {colon} - 1 ELSE 1000 END"""


def number_sql(text: str) -> str:
    return f"TRY_CAST(replace({text}, ',', '.') AS DECIMAL(38, 12))"


def _parts_sql(text: str) -> str:
    text = f"lower({text})"
    for pattern, replacement in REWRITES:
        text = f"regexp_replace({text}, '{pattern}', '{replacement}')"
    return f"regexp_extract({text}, '{PATTERN}', {FIELDS})"


def pieces_sql(pieces: str, orders: Sequence[str], has_others: bool, has_regions: bool) -> str:
    """Return each `piece` that a query gives, its microseconds under each order, and `has_date`.

    `has_others` says that the column also has times which are not among the pieces. A clock's
    fraction of a second is added afterwards, so that millions of clocks come down to a day's worth.

    With `has_regions`, a piece in a zone such as `Europe/Berlin` keeps its local time and has that
    `region`, since the offset depends on the date. DuckDB is slow to list its zones.
    """
    region = "''"
    if has_regions:
        region = """coalesce((SELECT min(name) FROM pg_timezone_names()
            WHERE lower(name) = parts.zone AND name LIKE '%/%' AND parts.sign = ''), '')"""
    readings = ", ".join(f"{_spelled_sql('parts', order)} AS {order}" for order in orders)
    zone = "CASE WHEN parts.hour <> '' THEN parts.zone END"
    beside = ", ".join(f"bool_or({zone} = '{x}') OVER () AS has_{x}" for x in PARTNERS.values())
    clock = r"^(\d\d?:\d\d:\d\d)[.,](\d+)"
    return f"""WITH cut AS MATERIALIZED (
            SELECT *, regexp_replace(piece, '{clock}', '\\1') AS whole,
                rpad(regexp_extract(piece, '{clock}', 2), 6, '0')::INT AS fraction FROM ({pieces})),
        parsed AS (
            SELECT *, {beside}, {region} AS region,
                min({zone}) OVER () = max({zone}) OVER () AND {not has_others} AS has_one_zone
            FROM (SELECT *, {_parts_sql("whole")} AS parts FROM (SELECT DISTINCT whole FROM cut))),
        wholes AS MATERIALIZED (
            SELECT whole, region, {readings}, parts.a <> '' AS has_date FROM parsed)
        SELECT cut.*, has_date, region,
            {", ".join(f"{order} + fraction AS {order}" for order in orders)}
        FROM cut JOIN wholes USING (whole)"""


def _spelled_sql(parts: str, order: str) -> str:
    """Microseconds for the parts of a time, or NULL. `order` settles dates that leave it open."""
    a, mark, b, c, hour, minute, second, half, zone, sign, ahead, minutes = (
        f'{parts}."{field}"' for field in FIELDS
    )

    def number(part: str) -> str:
        return f"coalesce(TRY_CAST({part} AS INT), 0)"

    def day(year: str, month: str, day_of_month: str) -> str:
        century = f"CASE WHEN length({year}) = 4 THEN 0 WHEN {year} >= '69' THEN 1900 ELSE 2000 END"
        named = f"coalesce(TRY_CAST({month} AS INT), list_position({MONTHS}, left({month}, 3)))"
        made = f"make_date({century} + {year}::INT, {named}, {day_of_month}::INT)"
        is_date = f"length({year}) IN (2, 4) AND length({day_of_month}) <= 2"
        return f"CASE WHEN {is_date} THEN TRY(epoch_us({made})) END"

    readings = {"ymd": day(a, b, c), "dmy": day(c, b, a), "mdy": day(c, a, b)}
    midnight = f"""CASE WHEN {a} = '' THEN CASE WHEN {hour} <> '' THEN 0 END
        WHEN {a} >= 'a' THEN {readings["mdy"]}
        WHEN length({a}) = 4 THEN {readings["ymd"]}
        WHEN {b} >= 'a' THEN {readings["dmy"]}
        {f"WHEN {mark} = '.' THEN NULL" if order != "dmy" else ""}
        ELSE {readings[order]} END"""
    hours = f"""CASE {half} WHEN '' THEN {number(hour)}
        ELSE {number(hour)} % 12 + 12 * ({half} = 'p')::INT END"""
    # A name that is not known does no harm to the order, if it is the only one.
    known = (
        f"WHEN {zone} = '{name}' AND {f'has_{PARTNERS[name]}' if name in PARTNERS else True} "
        f"THEN {round(60 * n)}"
        for name, n in ZONES.items()
    )
    named = f"""CASE WHEN {zone} = '' OR region <> '' THEN 0 {" ".join(known)}
        WHEN has_one_zone THEN 0 END"""
    is_behind = f"({sign} = '-') <> ({zone} = 'etc/gmt')"  # Etc/GMT+5 is five hours behind
    offset = f"""CASE {sign} WHEN '' THEN {named}
        ELSE (60 * {number(ahead)} + {number(minutes)}) * if({is_behind}, -1, 1) END"""
    seconds = f"coalesce({number_sql(second)}, 0)"
    is_valid = f"{number(hour)} <= 24 AND {number(minute)} < 60"
    return f"""CASE WHEN {is_valid} THEN {midnight}
        + (60 * {hours} + {number(minute)} - {offset}) * 60000000::BIGINT
        + ({seconds} * 1000000)::BIGINT END"""
