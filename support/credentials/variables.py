"""Hides the values of variables in a message. A rehearsal and a worker's report both carry this text."""

TYPE_CHECKING = False  # A worker runs this while Python starts, so nothing is imported until it is needed.
if TYPE_CHECKING:
    from typing import Iterable


def without_values(text: str, variables: "Iterable[tuple[str, str]]") -> str:
    """Puts `$NAME` in the place of a variable's value, and of a word of it, such as the password of an address."""
    import re

    names = {}
    for name, value in variables:
        words = [word for word in re.split(r"[\s:@,;=&]", value) if len(word) >= 6 and not word.startswith("/")]
        if len(value) >= 3 and name != "HOME" and not name.startswith("_CSWBUILD_"):
            names.update(dict.fromkeys([value, repr(value)[1:-1], *words], f"${name}"))
    patterns = [
        re.escape(value) if len(value) >= 8 else f"(?<![A-Za-z0-9]){re.escape(value)}(?![A-Za-z0-9])"
        for value in sorted(names, key=len, reverse=True)
    ]
    return re.sub("|".join(patterns), lambda found: names[found[0]], text) if names else text
