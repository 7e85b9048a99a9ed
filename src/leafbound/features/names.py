"""What a column's name says of its use."""

import re

# Both are matched against a name's lower-case words, joined by single spaces.
_ROW_NUMBER = re.compile(r"unnamed( \d+)*|index( level \d+)?|idx|row ?(names?|n(o|r|um|umber))?|no|nr|obs|#")
_IDENTIFIER = re.compile(
    r"(.* )?(id|uuid|guid|identifier)|id .*"
    r"|(serial|sample|specimen|case|record|order|invoice|customer|patient|subject) ?(id|no|nr|num|number|#)"
)


def is_named_like_row_number(name: str) -> bool:
    return bool(_ROW_NUMBER.fullmatch(_words(name)))


def is_named_like_id(name: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(_words(name)))


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
