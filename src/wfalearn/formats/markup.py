"""What a line of symbols may have besides them: quotation marks, or the marks of SPMF."""

import re

QUOTED_CELLS = re.compile(r'"[^"]*"|"[^",]*"(,"[^",]*")+|"[^";]*"(;"[^";]*")+|"[^"]*"(\t"[^"]*")+')
SPMF_COMMENTS = ("#", "%", "@")
SPMF_ITEMSET_END = "-1"
SPMF_SEQUENCE = re.compile(r"[<\d][<>\d\s]*(-1\s[<>\d\s]*)+-2")


def find_markup(lines: list[str]) -> str | None:
    """Return `"quotes"`, `"spmf"` or None, for lines that are stripped and not blank."""
    rows = [line for line in lines if not line.startswith(SPMF_COMMENTS)]
    if rows and all(map(SPMF_SEQUENCE.fullmatch, rows)):
        return "spmf"
    return "quotes" if lines and all(map(QUOTED_CELLS.fullmatch, lines)) else None


def without_markup(line: str, markup: str | None) -> str:
    """Leave only symbols and what parts them. SPMF's `<5>` is a time."""
    if markup == "spmf":
        return "" if line.startswith(SPMF_COMMENTS) else re.sub(r"<\d+>|-2$", "", line)
    return line.replace('"', "") if markup and QUOTED_CELLS.fullmatch(line) else line
