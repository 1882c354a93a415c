"""What a secret looks like, whatever it is called."""

from turnkeeper.text.patterns import pattern

QUOTED = r"""["'`“‘„«「『] ?(?P<quoted>[^\n"'`“”’»」』]{1,200}?) ?["'`“”’»」』]"""

# A variable, a template, a call, a mask, an attribute or a path.
_CODE = (
    r"^(?:[<{\[(]|\$(?:[{(]|[A-Z_][A-Z_\d]*$|[a-z_]+$)|%[s(]|\.{0,2}/\w+/|~/)|^@?[\w.:>-]+[(\[]|^(?:\*+|[xX]{3,}|\.+)$"
    r"|^[A-Za-z_]\w*(?:\.[A-Za-z_]+)+!?$"
)


def looks_secret(word: str) -> bool:
    """Whether a word looks like a password: it has a digit, a symbol inside, or a capital after a small letter."""
    return bool(pattern(r"\d|[a-z][A-Z]|\w[!#$%&*+=@^_~]|[#$%&*@^]\w").search(word))


def looks_random(word: str) -> bool:
    """Whether letters and digits, or small and capital letters, alternate more often than they do in names."""
    changes = len(pattern(r"\d(?<=[A-Za-z].)").findall(word) + pattern(r"\d[A-Za-z]").findall(word))
    if changes >= 3 or (changes and pattern(r"[A-Za-z\d]{16}").search(word)):
        return len(word) >= 8
    return len(word) >= 16 and len(pattern(r"[a-z][A-Z]").findall(word)) * 5 > len(word)


def is_code(word: str) -> bool:
    """Whether a word fetches a secret or stands in for one."""
    return bool(pattern(_CODE).match(word)) or any(markup in word for markup in ("</", '="', "='"))
