"""The papers' pretraining recipes, a file each. A recipe is made for an image size."""

import re
from collections.abc import Callable

from fastfsl.vision.recipes import meta_baseline, r2d2, rfs, s2m2, skd
from fastfsl.vision.recipes.recipe import Recipe

RECIPES: dict[str, Callable[[int], Recipe]] = {
    "meta-baseline": meta_baseline.recipe,
    "r2d2": r2d2.recipe,
    "rfs": rfs.recipe,
    "s2m2": s2m2.recipe,
    "skd": skd.recipe,
}


def recipe_name(given: str) -> str:
    """Ours, also from the papers' own: RFS-simple, SKD-GEN0, S2M2_R."""
    name = re.sub(r"-(simple|gen0|r)$", "", str(given).lower().replace("_", "-"))
    if name not in RECIPES:
        raise ValueError(f"Unknown recipe {given!r}. Use one of: {', '.join(RECIPES)}.")
    return name
