import numpy as np
import oracles
import pytest
import samples
import torch
from scipy import stats

from fastfsl import Episodes, Features, evaluate

SIZES = [9, 30, 7, 12, 7, 50]


@pytest.fixture
def features(rng):
    y = rng.permutation(np.repeat(np.arange(6), SIZES))
    return Features(rng.normal(size=(len(y), 2)), y)


def deal(cards, count, hand, episode, seed):
    cards = list(cards)
    for t in range(count):
        word = oracles.philox((t // 4, hand, episode, 0), (seed, 0))[t % 4]
        other = t + (word * (len(cards) - t) >> 32)
        cards[t], cards[other] = cards[other], cards[t]
    return cards[:count]


@pytest.mark.parametrize(("way", "shot", "query"), [(2, 1, 1), (6, 3, 4)])
def test_episodes_are_fisher_yates_on_philox(engine, features, way, shot, query):
    episodes = Episodes.sample(
        features, 70, way=way, shot=shot, query=query, seed=3, backend=engine.backend
    )
    for e in range(70):
        hands = enumerate(deal(range(6), way, 0, e, 3), 1)
        rows = np.array(
            [deal(np.flatnonzero(features.y == c), shot + query, h, e, 3) for h, c in hands]
        )
        np.testing.assert_array_equal(episodes.support[e], rows[:, :shot])
        np.testing.assert_array_equal(episodes.query[e], rows[:, shot:].ravel())


def test_classes_and_rows_are_uniform_and_distinct(features):
    episodes = Episodes.sample(features, 30_000, way=3, shot=2, query=3)
    rows = np.c_[episodes.support.flatten(1), episodes.query]
    assert (np.diff(np.sort(rows)) > 0).all()
    expected = 30_000 / 6 / np.array(SIZES)[features.y]
    for column in rows.T:
        assert stats.chisquare(np.bincount(column), expected).pvalue > 1e-4


def test_a_short_run_is_a_prefix_of_a_long_one(features):
    short, long = (Episodes.sample(features, count, query=3) for count in (10, 500))
    assert torch.equal(short.support, long.support[:10])
    assert torch.equal(short.query, long.query[:10])
    assert not torch.equal(Episodes.sample(features, 10, query=3, seed=1).support, short.support)


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ({"way": 7}, "way=7 needs 7 classes, but the split has 6"),
        ({"shot": 5, "query": 3}, "needs 8 rows per class, but class 2 has 7"),
        ({"way": 1}, "way must be at least 2"),
        ({"shot": 0}, "shot must be at least 1"),
        ({"query": 2.5}, "query must be a whole number"),
        ({"query": 1, "seed": -1}, "seed must be at least 0"),
    ],
)
def test_impossible_tasks(features, task, message):
    with pytest.raises(ValueError, match=message):
        Episodes.sample(features, 10, **task)


@pytest.mark.parametrize(
    ("support", "query", "message"),
    [
        ([[[0], [3]]], [[9]], "query row 9, out of range for a split of 9 rows"),
        ([[[0], [-1]]], [[1]], "row number -1, out of range"),
        ([[[0], [2**32 + 3]]], [[1]], "out of range"),
        ([[[0], [3]]], [[1, 3]], "row 3 is both support and query"),
        ([[[0], [3]]], [[1, 7]], "row 7 of class 'c' is a query, but its class has no support"),
        ([[[0], [1]]], [[2]], "class 'a' repeats a class"),
        ([[[0, 6], [3, 4]]], [[2]], "row 6 of class 'c' is among the support rows of another"),
        ([[[0], [3]]], [[1], [2]], "support has 1 episodes, but query has 2"),
        ([[[0.0], [3.0]]], [[1]], "whole numbers"),
        ([[0, 3]], [[1]], r"shape \[episodes, way, shot\]"),
    ],
)
def test_bad_episodes(support, query, message):
    with pytest.raises(ValueError, match=message):
        evaluate(Features(np.eye(9), list("aaabbbccc")), episodes=Episodes(support, query))


def test_queries_may_be_unbalanced_and_in_any_order(rng):
    data = samples.dataset()
    whole = evaluate(data, episodes=50)
    kept = rng.permutation(75)[:31]
    some = evaluate(data, episodes=Episodes(whole.episodes.support, whole.episodes.query[:, kept]))
    assert torch.equal(some.predictions, whole.predictions[:, kept])
    np.testing.assert_allclose(some.per_episode, (some.predictions.numpy() == kept // 15).mean(1))
