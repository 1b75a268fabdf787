"""Runs easyfsl beside us, on the same episodes: python -m benchmarks.peer [PATH]

It needs `pip install --no-deps easyfsl`.
"""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import typer
from easyfsl import methods as easy
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.nn.functional import normalize

import fastfsl
from benchmarks import inputs
from benchmarks.markdown import head, row
from benchmarks.timing import seconds, thread_counts


class AuthorsPTMAP(easy.PTMAP):
    """With the authors' centring of the support and of the queries, which easyfsl leaves out."""

    def compute_features(self, images: Tensor) -> Tensor:
        x = normalize(super().compute_features(images))
        return normalize(x - x.mean(0))


class Pair(NamedTuple):
    ours: fastfsl.Method
    theirs: Any
    same_rule: Callable[[int], bool]  # by shot


def pairs(base_mean: Tensor) -> list[Pair]:
    cl2n = {"feature_centering": base_mean, "feature_normalization": 2}
    tim = {"fine_tuning_steps": 1000, "cross_entropy_weight": 0.1, "temperature": 15}
    laplacian = easy.LaplacianShot(lambda_regularization=1, **cl2n)
    return [
        Pair(fastfsl.Prototypes(), easy.PrototypicalNetworks(), lambda shot: True),
        Pair(fastfsl.SimpleShot(), easy.SimpleShot(**cl2n), lambda shot: shot == 1),
        Pair(fastfsl.BDCSPN(), easy.BDCSPN(**cl2n), lambda shot: False),
        Pair(fastfsl.LaplacianShot(), laplacian, lambda shot: False),
        Pair(fastfsl.PTMAP(), AuthorsPTMAP(fine_tuning_steps=20), lambda shot: True),
        Pair(fastfsl.TIM("gd"), easy.TIM(feature_normalization=2, **tim), lambda shot: False),
    ]


@torch.no_grad()
def run_theirs(model: Any, x: Tensor, episodes: fastfsl.Episodes, budget: float) -> Any:
    """The predictions of as many episodes as `budget` seconds allow, and the seconds for each."""
    labels = torch.arange(episodes.way).repeat_interleave(episodes.shot)
    found, started = [], time.perf_counter()
    for support, query in zip(episodes.support.flatten(1), episodes.query, strict=True):
        model.process_support_set(x.index_select(0, support), labels)
        found.append(model(x.index_select(0, query)).argmax(1))
        if time.perf_counter() - started > budget:
            break
    return torch.stack(found), (time.perf_counter() - started) / len(found)


def main(
    path: str | None = typer.Argument(None),
    episodes: int = 10_000,
    adam_episodes: int = 200,
    budget: float = 2.0,
    only: str = "",
) -> None:
    """Milliseconds an episode, 5-way with 15 queries a class; easyfsl at its best thread count."""
    data = inputs.dataset(path)
    head("method", "shot", "fastfsl", "easyfsl", "ratio", "same rule", "% that agree")
    for pair in (p for p in pairs(data.base.x.mean(0)) if not only or p.ours.name in only):
        for shot in (1, 5):
            count = adam_episodes if pair.ours.name == "tim" else episodes
            drawn = fastfsl.Episodes.sample(data.novel, count, shot=shot)
            how, results = {"episodes": drawn, "device": "cpu", "progress": False}, []

            def ours(method=pair.ours, how=how, results=results) -> None:
                results.append(fastfsl.evaluate(inputs.fresh(data), method, **how))

            each, trials = seconds(ours, 5) / count, []
            for threads in thread_counts():
                with threadpool_limits(threads):
                    run_theirs(pair.theirs, data.novel.x, drawn, 0)
                    trials.append(run_theirs(pair.theirs, data.novel.x, drawn, budget))
            theirs, their_each = min(trials, key=lambda trial: trial[1])
            agree = (results[0].predictions[: len(theirs)] == theirs).double().mean()
            times = 1e3 * each, 1e3 * their_each, their_each / each
            rule = "yes" if pair.same_rule(shot) else "no"
            row(pair.ours.describe(), str(shot), *times, rule, f"{100 * agree:.2f}")


if __name__ == "__main__":
    typer.run(main)
