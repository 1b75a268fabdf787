"""Launches every kernel that a GPU runs, at sizes small enough for compute-sanitizer.

python tests/small_cases.py DEVICE
"""

import sys

import samples
import torch

from fastfsl import PSDC, evaluate, ops


def run(device):
    data, how = samples.dataset(37), {"backend": "native"}
    for method, shot in [("fslda", 3), ("fslda", 15), ("ridge", 3), (PSDC(samples=70), 2)]:
        evaluate(data, method, way=3, shot=shot, episodes=2, device=device, **how)
    x = data.novel.x[:150].to(device)
    ops.shrinkage_precision(x.view(5, 3, 10, 37), **how)
    ops.shrinkage_precision(x.view(1, 3, 50, 37), **how)
    ops.gram_matrix(x.view(5, 30, 37), centred=True, **how)
    ops.topk_nearest(x[:70], x, 3, **how)
    ops.sample_gaussian(x[:1], x.T.cov()[None], 130, **how)
    ops.fit_logistic(x[None], torch.arange(150)[None] % 6, **how)[0].cpu()


if __name__ == "__main__":
    run(sys.argv[1])
