"""From what a user types to a method."""

import dataclasses
import runpy
from pathlib import Path
from typing import Any

from fastfsl.methods import DC, FSLDA, PSDC, CalibratedLDA, Method, Prototypes

METHODS: dict[str, type[Method]] = {
    method.name: method for method in (CalibratedLDA, DC, FSLDA, Prototypes, PSDC)
}


def resolve(method: str | Method | type[Method], /, **settings: Any) -> Method:
    """A method from itself, its class, its name or "file.py:Class", with `settings` changed."""
    if isinstance(method, str):
        method = _named(method)
    if not (isinstance(method, Method) or _is_method_class(method)):
        raise ValueError(f"method must be a name or a fastfsl.Method, but is {method!r}.")
    fields = [field.name for field in dataclasses.fields(method)]
    if unknown := [name for name in settings if name not in fields]:
        raise ValueError(
            f"{method.name} has no setting {unknown[0]!r}. It has: {', '.join(fields) or 'none'}."
        )
    if isinstance(method, Method):
        return dataclasses.replace(method, **settings) if settings else method
    return method(**settings)


def _named(name: str) -> type[Method]:
    file, _, class_name = name.rpartition(":")
    if file.endswith(".py"):
        path = Path(file).expanduser()
        if not path.is_file():
            raise ValueError(f"There is no file {path} to take the method {class_name} from.")
        found: type[Method] | None = runpy.run_path(str(path)).get(class_name)
        if found is None or not _is_method_class(found):
            raise ValueError(f"{path} defines no subclass of fastfsl.Method named {class_name!r}.")
        return found
    for known in METHODS.values():
        if name.lower() in (known.name, known.__name__.lower()):
            return known
    raise ValueError(
        f"Unknown method {name!r}. Use one of {', '.join(METHODS)}, or file.py:Class for your own."
    )


def _is_method_class(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Method) and value is not Method
