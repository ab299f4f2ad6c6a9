"""What a line of symbols may have besides them: comments, quotation marks, or the marks of SPMF."""

import re

QUOTED_CELLS = re.compile(r'"[^"]*"|"[^",]*"(,"[^",]*")+|"[^";]*"(;"[^";]*")+|"[^"]*"(\t"[^"]*")+')
COMMENT = re.compile(r"\s*#([\s#=*!-]|$)")  # but not a tag such as #3 or #news
COMMENTS = "comments"
"""The markup of lines that have comments. With quotation marks too, it is `"comments+quotes"`."""
SPMF_COMMENTS = ("#", "%", "@")
SPMF_ITEMSET_END = "-1"
SPMF_SEQUENCE = re.compile(r"[<\d][<>\d\s]*(-1\s[<>\d\s]*)+-2")


def find_markup(lines: list[str]) -> str | None:
    """Return what some lines have, if anything. They are stripped, and not blank."""
    rows = [line for line in lines if not line.startswith(SPMF_COMMENTS)]
    if rows and all(map(SPMF_SEQUENCE.fullmatch, rows)):
        return "spmf"
    found = [COMMENTS] if begins_with_comments(lines) else []
    rows = uncommented(lines) if found else lines
    if rows and all(map(QUOTED_CELLS.fullmatch, rows)):
        found.append("quotes")
    return "+".join(found) or None


def begins_with_comments(lines: list[str]) -> bool:
    """`#` may be a symbol. It is none if no other line has it, and other words follow it."""
    rows = uncommented(lines)
    if not rows or not COMMENT.match(lines[0]) or any("#" in row for row in rows):
        return False
    remarks = set(re.findall(r"\w+", " ".join(filter(COMMENT.match, lines))))
    return 2 * len(remarks.difference(re.findall(r"\w+", " ".join(rows)))) > len(remarks)


def uncommented(lines: list[str]) -> list[str]:
    return [line for line in lines if not COMMENT.match(line)]


def has_comments(markup: str | None) -> bool:
    return COMMENTS in (markup or "")


def without_markup(line: str, markup: str | None) -> str:
    """Leave only symbols and what parts them. SPMF's `<5>` is a time."""
    if markup == "spmf":
        return "" if line.startswith(SPMF_COMMENTS) else re.sub(r"<\d+>|-2$", "", line)
    if has_comments(markup) and COMMENT.match(line):
        return ""
    is_quoted = "quotes" in (markup or "") and QUOTED_CELLS.fullmatch(line)
    return line.replace('"', "") if is_quoted else line
