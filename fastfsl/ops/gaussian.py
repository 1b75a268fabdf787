"""Gaussian draws, as zᵀF for standard normal z and a factor with FᵀF = covariance."""

import torch
from torch import Tensor

from fastfsl.ops import checks, native
from fastfsl.ops.philox import Purpose, Stream, normals
from fastfsl.ops.runtime import batches, plain_torch, repeatable_map

BLOCK = 128  # draws per job: kDrawBlock in csrc/kernels/args.h
_NEARLY_SINGULAR = 1e-3


def padded_width(width: int) -> int:
    """kWidePad in csrc/kernels/args.h."""
    return -(-width // 32) * 32


@plain_torch()
def sample_gaussian(
    mean: Tensor, covariance: Tensor, count: int, seed: int = 0, *, backend: str = "auto"
) -> Tensor:
    """Draws [B, count, d] from `mean` [B, d] and `covariance` [B, d, d], which may be singular.

    Draw j of Gaussian b depends on (seed, b, j) alone, and is the same, to rounding, on every
    backend.
    """
    given = checks.numeric("covariance", covariance, "B, d, d")
    mean, covariance = checks.alike(
        mean=checks.floats("mean", mean, "B, d"),
        covariance=checks.floats("covariance", given, "B, d, d", checks.LARGEST_VALUE**2),
    )
    batch, width = mean.shape
    if covariance.shape != (batch, width, width):
        raise ValueError(
            f"A mean of shape {list(mean.shape)} needs a covariance of shape "
            f"{[batch, width, width]}, not {list(covariance.shape)}."
        )
    count = checks.whole_number("count", count, 0)
    stream = Stream(checks.seed_number(seed), Purpose.GAUSSIAN)
    target = native.choose(backend, mean.device, mean.dtype)
    rounding = torch.finfo(given.dtype if given.is_floating_point() else mean.dtype).eps
    _check_symmetric(covariance, rounding)
    size = mean.element_size() * width * (batch * count + width)  # with a factor
    checks.check_memory(f"{batch * count:,} draws", size, "Lower count, or B.", mean.device)
    out = mean.new_empty(batch, count, width)
    for part in batches(batch, 4 * width * width, mean.device, torch.get_num_threads() << 22):
        factors = _factors(covariance[part], part.start, rounding, target).flatten(0, 1)
        ids, first = torch.meshgrid(
            torch.arange(part.start, part.stop, device=mean.device),
            torch.arange(0, count, BLOCK, device=mean.device),
            indexing="ij",
        )
        jobs = draw_jobs(
            ids, (ids - part.start) * width, torch.full_like(ids, width), first,
            (count - first).clamp(max=BLOCK), ids * count + first,
        )  # fmt: skip
        draw(jobs, factors, stream, mean, out.view(-1, width), target, triangular=True)
    return out


def draw_jobs(
    ids: Tensor, factor_row: Tensor, rank: Tensor, first: Tensor, count: Tensor, out_row: Tensor
) -> Tensor:
    """A job makes `count` <= BLOCK draws of Gaussian `ids`, from number `first` on, with the
    `rank` rows of factors from `factor_row` on, and writes them from `out_row` on."""
    return torch.stack([ids, factor_row, rank, first, count, out_row], -1).view(-1, 6)


def draw(
    jobs: Tensor,
    factors: Tensor,
    stream: Stream,
    mean: Tensor | None,
    out: Tensor,
    target: native.Target | None,
    *,
    triangular: bool,
) -> None:
    """Runs `jobs`. `factors` has padded width; so has `out` if there is no mean, and it is bf16."""
    if target:
        most_rank = checks.extremes(jobs[:, 2])[1]
        target.launch("gaussian", jobs, factors, most_rank, triangular, stream, mean, out)
        return
    # Consecutive jobs of one Gaussian are run together, in fewer and larger products.
    sizes = jobs[:, 0].unique_consecutive(return_counts=True)[1]
    within = torch.arange(BLOCK, device=jobs.device)
    for same in jobs.split(sizes.tolist()):
        for group in same.split(8):
            number, factor_row, rank = group[0, :3].tolist()
            wanted = within < group[:, 4:5]
            draws, places = (group[:, 3:4] + within)[wanted], (group[:, 5:6] + within)[wanted]
            z = normals(draws, rank, group[0, 0], stream, factors.dtype)
            rows = z @ factors[factor_row : factor_row + rank, : out.shape[1]]
            out[places] = rows.to(out.dtype) if mean is None else rows + mean[number]


def _check_symmetric(covariance: Tensor, rounding: float) -> None:
    """Compares each row's sum with its column's, with uneven weights: two quick passes, where
    comparing with the transpose would cost more than the factor."""
    weights = torch.linspace(1, 2, covariance.shape[1]).to(covariance).square()
    gap = (covariance @ weights - weights @ covariance).abs()
    deviation = covariance.diagonal(dim1=1, dim2=2).abs().sqrt()
    bound = deviation.amax(1, keepdim=True) * deviation.sum(1, keepdim=True)
    if (wrong := gap > max(4 * rounding, 1e-4) * bound).any():
        raise ValueError(f"covariance[{checks.first_position(wrong)[0]}] is not symmetric.")


def _factors(
    covariance: Tensor, first_id: int, rounding: float, target: native.Target | None
) -> Tensor:
    """Upper triangular factors [B, d, padded d]: Cholesky's, unless that is about to fail."""
    batch, width, _ = covariance.shape
    if target:
        factors = covariance.new_empty(batch, width, padded_width(width))
        least_pivot = covariance.new_empty(batch)
        target.launch("factor", covariance, factors, least_pivot)
    else:
        lower, failed = torch.linalg.cholesky_ex(covariance.mT)
        pivots = lower.diagonal(dim1=1, dim2=2).square() / covariance.diagonal(dim1=1, dim2=2)
        least_pivot = torch.where(failed > 0, 0, pivots.amin(1))
        factors = torch.nn.functional.pad(lower.mT, (0, padded_width(width) - width)).contiguous()
    singular = (~(least_pivot > _NEARLY_SINGULAR)).nonzero().flatten().tolist()
    repaired = repeatable_map(
        lambda b: _singular_factor(covariance[b], first_id + b, rounding), singular, factors.device
    )
    for b, factor in zip(singular, repaired, strict=True):
        factors[b] = 0
        factors[b, :, :width] = factor
    return factors


def _singular_factor(covariance: Tensor, number: int, rounding: float) -> Tensor:
    """From the eigenvectors of the correlations, so that no column's scale hides another's."""
    matrix = covariance.cpu().double()
    deviation = matrix.diagonal().clamp(min=0).sqrt()
    largest = torch.full_like(deviation, float(matrix.abs().max().sqrt()) or 1)
    # If a tiny variance is itself rounding, its correlations mean nothing: then use one unit.
    for unit in (torch.where(deviation > 0, deviation, largest), largest):
        values, vectors = torch.linalg.eigh(matrix / unit / unit[:, None], UPLO="U")
        if values[0] >= -max(4 * rounding, 1e-4) * values[-1].abs():
            break
    else:
        raise ValueError(
            f"covariance[{number}] is not positive semi-definite: it has the eigenvalue "
            f"{values[0] * largest[0] ** 2:.3g}."
        )
    # Rounding spreads the zero eigenvalues to both sides, so the lowest shows how far.
    noise = 2 * values[0].clamp(max=0).abs()
    noise = noise.clamp(min=torch.finfo(covariance.dtype).eps, max=1e-4)
    root = (
        torch.where(values > noise, values, 0).sqrt()[:, None] * vectors.T * unit * (deviation > 0)
    )
    upper: Tensor = torch.linalg.qr(root.flip(0), mode="r").R
    return torch.where(upper.diagonal()[:, None] < 0, -upper, upper).to(covariance)
