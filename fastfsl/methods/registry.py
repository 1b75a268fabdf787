"""From what a user types to a method, and from a method to a file and back."""

import dataclasses
import json
import os
import runpy
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fastfsl import methods
from fastfsl.files import JsonKind, PathLike
from fastfsl.methods import Method

MethodLike = PathLike | Method | type[Method]

METHODS: dict[str, type[Method]] = {
    found.name: found
    for found in (getattr(methods, name) for name in sorted(methods.__all__, key=str.lower))
    if issubclass(found, Method) and found is not Method
}
_FILE = JsonKind("method")


def resolve(method: MethodLike, /, **settings: Any) -> Method:
    """A method from itself, its class, its name, "file.py:Class", a saved "tuned.json", or
    "file.py:tuned.json" for a saved one of a class in that file; with `settings` changed."""
    found = _named(os.fspath(method)) if isinstance(method, str | os.PathLike) else method
    if not (isinstance(found, Method) or _is_method_class(found)):
        raise ValueError(f"method must be a name or a fastfsl.Method, but is {found!r}.")
    return _with_settings(found, settings)


def check_method_path(path: PathLike) -> None:
    """Refuses a path that `save_method` would fail on."""
    if not _is_saved(os.fspath(path)):
        raise ValueError(f"The name of a method's file must end in .json, but is {path}.")
    _FILE.check(path)


def save_method(method: Method, path: PathLike, **about: Any) -> None:
    """`about` is recorded for the reader, and never read back."""
    check_method_path(path)
    stored: dict[str, Any] = {"method": method.name, "settings": storable_settings(method)}
    if METHODS.get(method.name) is not type(method):
        stored["class"] = _full_name(type(method))
    _FILE.save(path, {**stored, **about})


def storable_settings(method: Method) -> dict[str, Any]:
    for name, value in method.settings().items():
        try:
            json.dumps(value)
        except (TypeError, ValueError):
            raise ValueError(
                f"{method.name}'s {name} is a {type(value).__name__}, which JSON cannot hold. "
                "Keep settings to numbers, text and lists of them."
            ) from None
    return method.settings()


def _with_settings(method: Method | type[Method], settings: dict[str, Any]) -> Method:
    fields = [field.name for field in dataclasses.fields(method)]
    if unknown := [name for name in settings if name not in fields]:
        raise ValueError(
            f"{method.name} has no setting {unknown[0]!r}. It has: {', '.join(fields) or 'none'}."
        )
    if isinstance(method, Method):
        return dataclasses.replace(method, **settings) if settings else method
    return method(**settings)


def _named(name: str) -> Method | type[Method]:
    file, in_file, rest = name.partition(".py:")
    if in_file:
        path = Path(f"{file}.py").expanduser()
        if not path.is_file():
            raise ValueError(f"There is no file {path} to take the method {rest} from.")
        classes = {n: c for n, c in runpy.run_path(str(path)).items() if _is_method_class(c)}
        if _is_saved(rest):
            return _saved(rest, list(classes.values()))
        if rest not in classes:
            raise ValueError(f"{path} defines no subclass of fastfsl.Method named {rest!r}.")
        found: type[Method] = classes[rest]
        return found
    for known in METHODS.values():
        if name.lower() in (known.name, known.__name__.lower()):
            return known
    if _is_saved(name):
        return _saved(name, list(_subclasses(Method)))
    raise ValueError(
        f"Unknown method {name!r}. Use one of {', '.join(METHODS)}, a tuned method's .json file, "
        "or file.py:Class for your own."
    )


def _is_saved(name: str) -> bool:
    return name.lower().endswith(".json")


def _saved(path: str, classes: list[type[Method]]) -> Method:
    """The file only chooses among `classes`, which exist already, so it never runs code."""
    stored = _FILE.read(path)
    name, settings = stored.get("method"), stored.get("settings")
    if not isinstance(name, str) or not isinstance(settings, dict):
        raise ValueError(f'{path} needs a name under "method", and an object under "settings".')
    if "class" in stored:
        wanted = str(stored["class"])
        own = [c for c in classes if METHODS.get(c.name) is not c]
        # A script's module has another name when it is imported than when it is run.
        found = [c for c in own if _full_name(c) == wanted]
        found = found or [c for c in own if c.__qualname__ == wanted.partition(":")[2]]
    else:
        found = [METHODS[name]] if name in METHODS else []
    if not found:
        raise ValueError(
            f"{path} holds settings of {name!r}, which is not built in. Define or import its class "
            f"first, or name the file that does: FILE.py:{path}"
        )
    # JSON has no tuples, and a frozen method no lists.
    settings = {n: tuple(v) if isinstance(v, list) else v for n, v in settings.items()}
    try:
        return _with_settings(found[-1], settings)  # the latest, if a notebook has redefined it
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _full_name(method: type[Method]) -> str:
    return f"{method.__module__}:{method.__qualname__}"


def _subclasses(parent: type[Method]) -> Iterator[type[Method]]:
    for child in parent.__subclasses__():
        yield child
        yield from _subclasses(child)


def _is_method_class(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Method) and value is not Method
