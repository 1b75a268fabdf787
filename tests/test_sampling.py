"""DC's sampler, unbalanced queries, support pools, small classes, and saved episodes."""

import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
import samples
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.neighbors import NearestCentroid

import fastfsl
from fastfsl import Dataset, Episodes, Features, evaluate
from fastfsl.data.dirichlet import apportion

DATA = samples.dataset()
quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)


def labelled(sizes, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return Features(rng.normal(size=(len(y), 2)), y)


def pooled(rows=6):
    """The pool is in another order, so a row number of one split means nothing in the other."""
    x, y = DATA.novel.x.numpy(), DATA.novel.y
    taken = np.concatenate([np.flatnonzero(y == label)[:rows] for label in DATA.novel.classes])
    novel = Features(np.delete(x, taken, 0), np.delete(y, taken))
    return Dataset(novel, DATA.base, DATA.val, support=Features(x[taken[::-1]], y[taken[::-1]]))


def counts(episodes, features):
    """Queries of each class, [E, way]."""
    return (features.y[episodes.query][:, None] == features.y[episodes.support[..., :1]]).sum(2)


def test_the_dc_sampler_gives_the_check_values_from_dcs_file(tmp_path, rng):
    labels = (80 + rng.permutation(20)).tolist()  # keys out of order, and one class too long
    rows = {
        label: [np.float32([place, row]) for row in range(600 + 9 * (place == 3))]
        for place, label in enumerate(labels)
    }
    (tmp_path / "novel_features.plk").write_bytes(pickle.dumps(rows))
    novel = fastfsl.load(tmp_path).novel
    episodes = Episodes.sample(novel, 10_000, sampler="dc")
    drawn = novel.x[torch.cat([episodes.support, episodes.query.view(-1, 5, 15)], 2)].long()
    for number, classes, firsts, slot in [
        (0, [18, 1, 19, 8, 10], [578, 470, 136, 535, 194], [578, 52, 533, 367, 55]),
        (1, [0, 4, 11, 17, 8], [482, 514, 579, 598, 416], [482, 576, 205, 552, 497]),
        (9999, [7, 0, 6, 1, 17], [46, 139, 398, 551, 63], [46, 4, 589, 216, 181]),
    ]:
        assert drawn[number, :, 0].T.tolist() == [classes, firsts]
        assert drawn[number, 0, :5, 1].tolist() == slot
    assert drawn[..., 1].sum() == 239535826
    assert "only the first 600 rows" in episodes.notes[0]
    five = Episodes.sample(novel, 3, shot=5, sampler="dc")
    assert torch.equal(novel.x[five.support].long(), drawn[:3, :, :5])


@quick
@given(
    st.lists(st.integers(1, 14), min_size=2, max_size=7),
    st.tuples(st.integers(2, 4), st.integers(1, 3), st.integers(1, 4), st.integers(0, 2**32 - 1)),
    st.sampled_from(["philox", "dc", "pool"]),
    st.sampled_from([None, 0.01, 0.5, 2, 1e6]),
)
def test_every_sampler_draws_sound_episodes_whatever_the_count(sizes, task, kind, alpha):
    way, shot, query, seed = task
    novel = labelled(sizes)
    pool = labelled(sizes[::-1], 1) if kind == "pool" else None
    options = {"way": way, "shot": shot, "query": query, "seed": seed, "dirichlet": alpha}
    options |= {"support": pool, "drop_small": True, "sampler": kind.replace("pool", "philox")}
    small = [
        label
        for label, (size, other) in enumerate(zip(sizes, sizes[::-1], strict=True))
        if (size < query or other < shot if pool else size < shot + query)
    ]
    if len(sizes) - len(small) < way:
        with pytest.raises(ValueError, match=f"way={way}"):
            Episodes.sample(novel, 9, **options)
        return
    episodes = Episodes.sample(novel, 9, **options)
    assert list(episodes.dropped) == small
    assert episodes.query.shape == (9, way * query)
    for support, queries in zip(episodes.support.numpy(), episodes.query.numpy(), strict=True):
        labels = (pool or novel).y[support]
        assert (labels == labels[:, :1]).all()
        assert len(set(labels[:, 0]) - set(small)) == way
        assert set(novel.y[queries]) <= set(labels[:, 0])
        assert len({*(support.ravel() + 1000 * bool(pool)), *queries}) == way * (shot + query)
        assert alpha or set(np.unique(novel.y[queries], return_counts=True)[1]) == {query}
    short = Episodes.sample(novel, 2, **options, backend="torch")
    assert torch.equal(short.support, episodes.support[:2])
    assert torch.equal(short.query, episodes.query[:2])


@quick
@given(st.lists(st.tuples(st.integers(1, 10**6), st.integers(1, 30)), min_size=2), st.data())
def test_queries_are_shared_by_largest_remainder_within_each_class(classes, data):
    weights, room = np.array(classes).T
    total = data.draw(st.integers(1, room.sum()))
    quotas, left, weight = {}, total, int(weights.sum())
    for c in sorted(range(len(room)), key=lambda c: room[c] / weights[c]):  # the first to fill
        quotas[c] = min(int(room[c]), left * Fraction(int(weights[c]), weight))
        left, weight = left - quotas[c], weight - int(weights[c])
    (found,) = apportion(weights[None] / weights.sum(), total, room[None])
    assert found.sum() == total
    assert all(math.floor(quota) <= found[c] <= math.ceil(quota) for c, quota in quotas.items())
    raised = [quota % 1 for c, quota in quotas.items() if found[c] > quota]
    lowered = [quota % 1 for c, quota in quotas.items() if found[c] < quota]
    assert min(raised, default=1) >= max(lowered, default=0) - 1e-9


def test_dirichlet_shares_follow_their_beta_marginal():
    features = labelled([501] * 6)
    episodes = Episodes.sample(features, 2000, query=100, dirichlet=2)
    for share in counts(episodes, features).T / 500:
        assert stats.kstest(share, stats.beta(2, 8).cdf).pvalue > 1e-3
    assert torch.equal(episodes.support, Episodes.sample(features, 2000).support)
    assert not episodes.notes
    assert "too few rows for its share" in Episodes.sample(DATA.novel, 99, dirichlet=0.1).notes[0]


@pytest.mark.parametrize("options", [{}, {"dirichlet": 1, "backend": "torch"}])
def test_support_comes_from_the_pool(options):
    data = pooled()
    result = evaluate(data, "prototypes", shot=3, episodes=12, **options)
    expected = [
        NearestCentroid()
        .fit(data.support.x[support.flatten()], data.support.y[support.flatten()])
        .predict(data.novel.x[queries])
        for support, queries in zip(result.episodes.support, result.episodes.query, strict=True)
    ]
    np.testing.assert_array_equal(result.queries()["predicted"], np.ravel(expected))
    assert result.accuracy == pytest.approx(
        (data.novel.y[result.episodes.query] == expected).mean()
    )
    assert result.to_dict()["separate"]


def test_pools_of_one_layout_are_drawn_from_independently():
    novel = labelled([8] * 5)
    pool = Features(novel.x + 1, novel.y)
    episodes = Episodes.sample(novel, 2000, query=1, support=pool)
    assert (episodes.support[..., 0] == episodes.query).double().mean() == pytest.approx(1 / 8, 0.1)


def test_every_verb_uses_the_pool_or_says_that_it_does_not():
    data = pooled()
    rows = fastfsl.generate(data, fastfsl.DC(beta=1, samples=3), 2, shot=2)
    np.testing.assert_allclose(rows.x[:10], data.support.x[rows.support.flatten()], atol=1e-4)
    np.testing.assert_array_equal(rows.classes, data.support.y[rows.support[:, 0]])
    assert torch.equal(rows.support, evaluate(data, shot=2, episodes=3).episodes.support[2])

    hft = fastfsl.run_hft(data, shots=[2, 7], tasks=2, episodes=4, max_epochs=2, chunk=2, nodes=1)
    psdc = fastfsl.run_psdc(data, shots=1, episodes=4, proposals=1)
    comparison = fastfsl.compare(data, ["fslda", "softkmeans"], shot=2, episodes=4)
    assert all(r.episodes.separate for each in (hft, psdc, comparison) for r in each.results)
    assert hft["FSLDA", 2].result.accuracy == comparison["fslda"].result.accuracy
    assert "7-shot needs 7 support rows a class" in str(hft)
    on_val = evaluate(data, split="val", episodes=4), fastfsl.tune(data, episodes=4, proposals=1)
    for report in (hft, psdc, *on_val):
        assert "the support pool serves novel alone" in str(report)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (pooled(), {"sampler": "dc"}, "separate support pool"),
        (pooled(), {"shot": 7}, "shot=7 needs 7 support rows per class, but class 'novel0' has 6"),
        (pooled(), {"episodes": Episodes.sample(pooled().novel, 2)}, "separate=True"),
        (DATA, {"episodes": Episodes([[[0], [1]]], [[0]], separate=True)}, "--support"),
        (DATA, {"episodes": Episodes.sample(DATA.novel, 2), "dirichlet": 2}, "drawn already"),
        (DATA, {"sampler": "DC2"}, "sampler must be philox or dc"),
        (DATA, {"sampler": "dc", "seed": 2**32}, "seed of sampler='dc' must be at most"),
        (DATA, {"dirichlet": 0}, "dirichlet must be between"),
        (DATA, {"dirichlet": True}, "dirichlet must be a number"),
        (DATA, {"drop_small": "no"}, "True or False"),
        (labelled([20] * 5 + [3]), {}, "class 5 has 3.*drop_small=True.*fastfsl predict"),
        (labelled([20] * 4 + [3]), {"drop_small": True}, "leaves 4 of the 5 classes"),
    ],
)
def test_what_cannot_be_drawn_is_refused(data, options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(data, **{"episodes": 3, **options})


def test_small_classes_are_left_out_by_name():
    sizes = [20, 3, 20, 20, 17, 20, 20]
    features = labelled(sizes)
    comparison = fastfsl.compare(features, ["fslda"], shot=[1, 5], episodes=30, drop_small=True)
    assert [note.rpartition(": ")[2] for note in comparison.notes] == ["1", "1, 4"]
    result = comparison["fslda", 5].result
    assert list(result.per_class) == [0, 2, 3, 5, 6]
    kept = ~np.isin(features.y, result.to_dict()["dropped"])
    without = evaluate(Features(features.x[kept], features.y[kept]), "fslda", shot=5, episodes=30)
    assert torch.equal(result.predictions, without.predictions)


def test_the_drivers_take_the_sampler():
    options = {"sampler": "dc", "dirichlet": 2.0}
    report = fastfsl.run_psdc(DATA, shots=1, episodes=4, proposals=1, **options)
    expected = Episodes.sample(DATA.novel, 4, **options)
    assert all(torch.equal(result.episodes.query, expected.query) for result in report.results)
    assert report.to_dict()["tunings"][0].items() >= options.items()
    assert torch.equal(fastfsl.generate(DATA, "dc", 3, **options).support, expected.support[3])

    drawn = fastfsl.tune(DATA, "ptmap", episodes=5, proposals=1, **options)
    given = Episodes.sample(DATA.val, 5, **options)
    again = fastfsl.tune(DATA, "ptmap", episodes=given, proposals=1)
    assert torch.equal(again.best.start_scores, drawn.best.start_scores)
    assert "ptmap: the queries are unbalanced" in str(drawn)


@pytest.mark.parametrize("data", [DATA, pooled()])
def test_saved_episodes_give_the_same_result(tmp_path, data):
    first = evaluate(data, way=3, shot=2, episodes=9, dirichlet=0.1, seed=5)
    for _ in range(2):
        first.episodes.save(tmp_path / "e.npz")
    again = evaluate(data, episodes=tmp_path / "e.npz", seed=5)
    assert {**again.to_dict(), "seconds": 0} == {**first.to_dict(), "seconds": 0}
    report = fastfsl.run_psdc(data, episodes=tmp_path / "e.npz", val_episodes=2, proposals=1)
    assert torch.equal(report["DC", 2].result.episodes.query, first.episodes.query)


def test_saved_episodes_fit_the_same_items_and_no_others(tmp_path):
    Episodes.sample(DATA.novel, 3).save(path := tmp_path / "e.npz")
    evaluate(Features(DATA.novel.x[:, :5], DATA.novel.y), episodes=path)  # another backbone
    with pytest.raises(ValueError, match="drawn from another split"):
        evaluate(Features(DATA.novel.x, np.char.upper(DATA.novel.y)), episodes=path)


def test_bad_files_of_episodes(tmp_path):
    Episodes.sample(DATA.novel, 3).save(tmp_path / "e.npz")
    good, arrays = (tmp_path / "e.npz").read_bytes(), dict(np.load(tmp_path / "e.npz"))
    leaky = arrays["query"].copy()
    leaky[1, 0] = arrays["support"][1, 0, 0]
    for content, message in [
        (b"", "it is empty"),
        (good[:-99], "cut off"),
        (b"<html>", "web page"),
        (b"1,2\n", "not an .npz file of episodes"),
        ({"features": [1]}, "not a file that Episodes.save wrote"),
        ({**arrays, "fastfsl_episodes_version": 2}, "format version 2"),
        ({**arrays, "about": "[]"}, "damaged"),
        ({**arrays, "about": np.array({}, object)}, "damaged"),
        ({**arrays, "query": leaky}, "both support and query"),
    ]:
        path = tmp_path / "bad.npz"
        path.write_bytes(content) if isinstance(content, bytes) else np.savez(path, **content)
        with pytest.raises(ValueError, match=f"bad.npz: .*{message}"):
            Episodes.load(path)
    with pytest.raises(ValueError, match="There is no file"):
        Episodes.load(tmp_path / "none.npz")
    with pytest.raises(ValueError, match="not a file of episodes that fastfsl wrote"):
        Episodes.sample(DATA.novel, 3).save(samples.save(tmp_path, DATA) / "novel.npz")
