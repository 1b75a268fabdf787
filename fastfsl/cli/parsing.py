"""From the text of options to the values that calls take."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastfsl.methods import Method


def listed(texts: list[str]) -> list[str]:
    """Splits at the commas that are outside brackets, and outside the name of a file."""
    parts = ([t] if Path(t).is_file() else re.split(r",(?![^(]*\))", t) for t in texts)
    return [item.strip() for part in parts for item in part if item.strip()]


def shots(texts: list[str]) -> list[int]:
    return _numbers(texts, int, "--shot takes whole numbers, such as 1,5")


def episodes(text: str) -> int | str:
    """A count, or else a path."""
    try:
        return int(text)
    except ValueError:
        return text


def numbers(option: str, text: str | None) -> list[Any] | None:
    """From N,N. Whole numbers stay whole."""
    if text is None:
        return None
    found = _numbers([text], float, f"{option} takes numbers, with commas between")
    return [int(number) if number.is_integer() else number for number in found]


def by_name(texts: list[str]) -> Any:
    """From [NAME=]PATH: None, the one that has no name, or {name: path}."""
    parts = [("", "", t) if Path(t).exists() else t.partition("=") for t in texts]
    pairs = [(name, path) if path else ("", name) for name, _, path in parts]
    if len(pairs) <= 1 and not any(name for name, _ in pairs):
        return pairs[0][1] if pairs else None
    found = {name or path: path for name, path in pairs}
    if len(found) < len(pairs):
        raise ValueError(
            f"A name comes twice in {' '.join(texts)}. Give each its own, as NAME=PATH."
        )
    return found


def method(text: str, more_settings: list[str] | None = None) -> "Method":
    from fastfsl.methods.registry import resolve

    name, own = named_settings(text)
    return resolve(name, **{**settings(more_settings or []), **own})


def named_settings(text: str) -> tuple[str, dict[str, Any]]:
    """From NAME, or NAME(SETTING=VALUE, ...)."""
    if found := re.fullmatch(r"(.+)\(([^()]*)\)", text):
        return found[1].strip(), settings(listed([found[2]]))
    return text, {}


def labelled(text: str) -> tuple[str | None, str]:
    """From METHOD, or LABEL=METHOD."""
    found = re.fullmatch(r"(.*)=([^=()]+(?:\([^()]*\))?)", text)
    return (found[1], found[2]) if found and not Path(text).is_file() else (None, text)


def settings(texts: list[str]) -> dict[str, Any]:
    pairs = (_pair(text, "A setting is NAME=VALUE, such as k=3") for text in texts)
    return {name: _value(value) for name, value in pairs}


def ranges(texts: list[str] | None) -> dict[str, Any]:
    form = "--range takes NAME=LOW:HIGH, NAME=LOW:HIGH:log or NAME=fixed"
    found: dict[str, Any] = {}
    for text in texts or []:
        name, span = _pair(text, form)
        if span != "fixed" and not re.fullmatch(r"[^:]+:[^:]+(:log)?", span):
            raise ValueError(f"{form}, but was given {text!r}.")
        found[name] = None if span == "fixed" else tuple(map(_value, span.split(":")))
    return found


def _numbers(texts: list[str], kind: type, form: str) -> list[Any]:
    try:
        return [kind(text) for text in listed(texts)]
    except ValueError:
        raise ValueError(f"{form}, but was given {' '.join(texts)!r}.") from None


def _pair(text: str, form: str) -> tuple[str, str]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise ValueError(f"{form}, but was given {text!r}.")
    return name, value


def _value(text: str) -> Any:
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            continue
    return {"true": True, "false": False}.get(text.lower(), text.strip("'\""))
