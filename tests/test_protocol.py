"""Users' own methods."""

from dataclasses import dataclass

import numpy as np
import pytest
import samples
import torch

from fastfsl import FSLDA, Head, Method, evaluate


@dataclass(frozen=True)
class NearestMean(Method):
    def fit(self, state, support):
        means = support.onehot.T @ support.x / support.onehot.sum(0)[:, None]
        return Head(means, -0.5 * means.square().sum(2))


def test_a_method_of_a_few_lines():
    data = samples.dataset()
    own, built_in = (evaluate(data, m, shot=3, episodes=40) for m in (NearestMean, "prototypes"))
    assert torch.equal(own.predictions, built_in.predictions)
    assert str(own).startswith("nearestmean, ")
    assert own.backend.startswith("torch")
    with pytest.raises(ValueError, match="written in torch"):
        evaluate(data, NearestMean(), backend="native")


def test_prepare_sees_only_the_base_and_transform_cannot_harm_the_data():
    data, seen = samples.dataset(), []
    before = data.novel.x.clone()

    class Centred(NearestMean):
        def prepare(self, base):
            seen.append(base)
            return base.x.mean(0)

        def transform(self, state, x):
            return x.sub_(state)[:, :5]

    assert evaluate(data, Centred(), episodes=5, device="cpu").accuracy > 0.25
    assert seen == [data.base]
    assert torch.equal(data.novel.x, before)


def test_the_order_of_queries_tells_a_transductive_method_nothing():
    class Cheat(Method):
        transductive = True

        def scores(self, state, support, query):
            guess = torch.eye(support.way).repeat_interleave(15, 0)
            return guess.expand(len(query), -1, -1).to(query)

    assert evaluate(samples.dataset(), Cheat(), episodes=300).accuracy == pytest.approx(
        0.2, abs=0.01
    )


def test_overriding_a_built_in_fit_is_heeded():
    class Contrary(FSLDA):
        def fit(self, state, support):
            weight, bias = super().fit(state, support)
            return Head(-weight, -bias)

    data, task = samples.dataset(), {"way": 2, "shot": 3, "episodes": 20}
    flipped = evaluate(data, Contrary(), **task).predictions
    assert torch.equal(flipped, 1 - evaluate(data, FSLDA(), **task).predictions)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({}, "must define fit"),
        ({"scores": lambda self, state, support, query: query}, "scores of shape"),
        ({"scores": lambda self, state, support, query: query[..., :5] * np.nan}, "NaN"),
        ({"transform": lambda self, state, x: x.mean(0)}, "row to row"),
    ],
)
def test_a_broken_method_gets_an_error_not_a_figure(members, message):
    with pytest.raises(ValueError, match=message):
        evaluate(samples.dataset(), type("Broken", (Method,), members), episodes=3)
