"""Tensors with their settings, as safetensors files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from fastfsl.files import FileKind, JsonKind, PathLike

_KEY = "fastfsl"


class TensorKind(FileKind):
    """Its metadata has one entry, a JSON object that names its format and that format's version."""

    def __init__(self, name: str) -> None:
        self._json = JsonKind(name)
        super().__init__(self._json.name, rf'\\"format\\": \\"{self._json.format}\\"')

    def save(self, path: PathLike, tensors: Mapping[str, Tensor], facts: dict[str, Any]) -> None:
        plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
        self.write(path, safetensors.torch.save(plain, {_KEY: self._json.text(facts)}))

    def read(self, path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
        try:
            with safetensors.safe_open(path, "pt") as file:
                facts = self._json.parse(path, (file.metadata() or {}).get(_KEY, "{}"))
                # Copies, since the file is mapped, and may be replaced.
                return {name: file.get_tensor(name).clone() for name in file.keys()}, facts  # noqa: SIM118
        except safetensors.SafetensorError as error:
            raise ValueError(f"{path} is not a whole {self.name}: {error}.") from None


BACKBONE_FILE = TensorKind("backbone")
