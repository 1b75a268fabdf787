"""Libraries that only some calls need."""

from importlib import import_module
from typing import Any


class MissingLibraryError(ImportError, ValueError):
    """An optional library is not installed."""


def library(module: str, package: str, extra: str) -> Any:
    """Imports `module`, which pip knows as `package`, and pyproject.toml lists under `extra`."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingLibraryError(
            f"This needs {package} ({error}). Run `pip install {package}`, or "
            f'`pip install ".[{extra}]"` in the source folder.'
        ) from None
