"""Checks of what users pass, with errors that name the value, the cause and the fix."""

import math
import numbers
from typing import Any

import numpy as np
import psutil
import torch
from torch import Tensor

# Sums of squares of such values still fit float32.
LARGEST_VALUE = 1e12
_TRIFLE = 1 << 24  # bytes, too few to be worth asking the system about


def whole_number(name: str, value: Any, least: int, most: int = 2**31 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise ValueError(f"{name} must be a whole number, but is {value!r}.")
    number = int(value)
    if not least <= number <= most:
        bound = f"at least {least}" if number < least else f"at most {most:,}"
        raise ValueError(f"{name} must be {bound}, but is {number}.")
    return number


def real_number(name: str, value: Any, least: float, most: float = LARGEST_VALUE) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise ValueError(f"{name} must be a number, but is {value!r}.")
    number = float(value)
    if not least <= number <= most:
        raise ValueError(f"{name} must be between {least:g} and {most:g}, but is {number:g}.")
    return number


def seed_number(value: Any) -> int:
    return whole_number("seed", value, 0, 2**64 - 1)


def numeric(name: str, value: Any, axes: str) -> Tensor:
    """`value` as a tensor of real numbers with these comma-separated axes. Only E, B and n,
    which count whole problems or rows, may be empty."""
    if not isinstance(value, Tensor):
        try:
            array = np.asarray(value)
            if array.dtype == object and hasattr(value, "to_numpy"):  # a frame of mixed types
                array = value.to_numpy(float)
            # torch wants native byte order, forward strides and the right to write.
            value = torch.from_numpy(np.require(array, array.dtype.newbyteorder("="), ["C", "W"]))
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} must be an array [{axes}] of numbers: {error}") from None
    if value.is_complex() or value.layout != torch.strided:
        raise ValueError(f"{name} must be dense and real, but is {value.dtype}, {value.layout}.")
    names = axes.split(", ")
    if value.dim() != len(names):
        raise ValueError(f"{name} must have shape [{axes}], but has {list(value.shape)}.")
    for axis, length in zip(names, value.shape, strict=True):
        if length == 0 and axis not in ("E", "B", "n"):
            raise ValueError(f"{name} has shape [{axes}] = {list(value.shape)}, with no {axis}.")
    tensor: Tensor = value.detach().resolve_neg()
    return tensor


def floats(name: str, value: Any, axes: str, largest: float = LARGEST_VALUE) -> Tensor:
    """`value` as a finite, contiguous tensor: float64 if it was, else float32."""
    tensor = numeric(name, value, axes)
    tensor = (tensor if tensor.dtype == torch.float64 else tensor.float()).contiguous()
    check_finite(name, tensor, largest)
    return tensor


def integers(name: str, value: Any, axes: str) -> Tensor:
    tensor = numeric(name, value, axes)
    if tensor.is_floating_point() or tensor.dtype == torch.bool:
        raise ValueError(f"{name} must hold whole numbers, but its type is {tensor.dtype}.")
    return tensor if tensor.dtype == torch.int32 else tensor.long()


def extremes(values: Tensor) -> tuple[Any, Any]:
    """The least and the greatest entry; zeros if there is none."""
    if values.numel() == 0:
        return 0, 0
    least, most = torch.stack(torch.aminmax(values)).tolist()
    return least, most


def check_finite(
    name: str, values: Tensor, largest: float = LARGEST_VALUE, original: Tensor | None = None
) -> None:
    """`original` is what `values` were converted from, for the message to quote."""
    least, most = extremes(values)
    if -largest <= least and most <= largest:
        return
    position = first_position(~(values.abs() <= largest))
    *episode, row, column = position
    place = f"row {row}, column {column}" + (f" of item {episode}" if episode else "")
    value = (values if original is None else original)[position].item()
    if math.isfinite(value):
        raise ValueError(f"{name}: {value:g} at {place} is past the limit {largest:g}. Rescale it.")
    kind = "NaN" if math.isnan(value) else "infinity"
    raise ValueError(f"{name}: {kind} at {place}. Remove or repair that row.")


def first_position(mask: Tensor) -> tuple[int, ...]:
    """Where the first true entry is."""
    flat = int(mask.flatten().byte().argmax())
    return tuple(int(i) for i in np.unravel_index(flat, tuple(mask.shape)))


def alike(**tensors: Tensor) -> list[Tensor]:
    """The tensors in their common type, provided that they share a device."""
    if len({tensor.device for tensor in tensors.values()}) > 1:
        places = " and ".join(f"{name} is on {t.device}" for name, t in tensors.items())
        raise ValueError(f"{places}. Move them to one device.")
    widen = any(tensor.dtype == torch.float64 for tensor in tensors.values())
    return [tensor.double() if widen else tensor for tensor in tensors.values()]


def check_memory(what: str, size: int, advice: str, device: torch.device | None = None) -> None:
    """Refuses `size` bytes that are not free, since the system would grant them and then kill the
    process. A GPU refuses them itself."""
    if size < _TRIFLE or (device is not None and device.type != "cpu"):
        return
    if size > (free := psutil.virtual_memory().available):
        raise ValueError(
            f"{what} would take {gigabytes(size)}, and {gigabytes(free)} of memory is free. "
            f"{advice}"
        )


def check_squares(what: str, count: int, rows: Tensor, advice: str) -> None:
    """The same of `count` matrices [d, d] with the width, type and device of `rows` [..., d]."""
    width = rows.shape[-1]
    each = rows.element_size() * width**2
    what = f"At d = {width:,} a d × d matrix is {gigabytes(each)}, so {what}"
    check_memory(what, count * each, advice, rows.device)


def gigabytes(size: int) -> str:
    return f"{size / 1e9:,.0f} GB" if size >= 1e10 else f"{size / 1e9:.3g} GB"
