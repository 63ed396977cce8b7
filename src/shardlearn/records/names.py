"""People's names: a list of them from one cell, and the form in which two are compared."""

import re
import unicodedata

_INITIALS = re.compile(r"(?:[^\W\d_]{1,2}\.[ -]*)+|[A-ZА-ЯЁ]{1,3}|(?:[A-ZА-ЯЁ][ -])+[A-ZА-ЯЁ]")  # noqa: RUF001
_PATRONYMIC = re.compile("(вич|вна|чна|ьич)$")
_ACCENTS = re.compile("[\u0300-\u036f]")


def split_names(text: str) -> list[str]:
    """From `A and B`, `Lee K., Kim J.`, `Lee, K., Kim, J.` or `Lee, Kay`."""
    if " and " in text:
        return [name for part in re.split(",? and ", text) for name in split_names(part)]
    text = re.sub(r", *(?=(Jr|Sr|III)\b)", " ", text)
    parts = [part.strip() for part in re.split("[,，、]", text) if part.strip()]  # noqa: RUF001
    are_halves = any(_INITIALS.fullmatch(part) or (" " not in part and part[-1] < "\u2e80") for part in parts)
    if are_halves and len(parts) % 2 == 0:
        return [f"{family}, {given}" for family, given in zip(parts[::2], parts[1::2], strict=True)]
    return parts


def name_key(name: str) -> str:
    """The last word of the family name and the first initial, in lower case and without accents."""
    plain = name if name.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", name))
    family, _, given = plain.partition(",")
    words = family.split()
    if not given and len(words) > 1:
        if _INITIALS.fullmatch(words[-1]):
            words = [word for word in words if not _INITIALS.fullmatch(word)] or words[:1]
            given = next(word for word in family.split()[1:] if _INITIALS.fullmatch(word))
        elif _PATRONYMIC.search(words[-1]) and len(words) == 3:
            words, given = words[:1], words[1]
        else:
            given = words[0]
    return f"{''.join(words[-1:])} {given.strip()[:1]}".strip().casefold()
