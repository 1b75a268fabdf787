"""The maths again, one episode at a time, in float64, sharing no code with the package."""

import numpy as np
from sklearn.linear_model import LogisticRegression


def precision(support, floor=0.4):
    support = np.asarray(support, np.float64)
    way, shot, d = support.shape
    z = (support - support.mean(1, keepdims=True)).reshape(-1, d)
    freedom = way * (shot - 1)
    alpha = freedom / max(d, freedom + floor * d)
    return np.linalg.inv(alpha * z.T @ z / max(freedom, 1) + (1 - alpha) * np.eye(d))


def lda_scores(means, inverse, query):
    weight = means @ inverse
    return query @ weight.T - 0.5 * (weight * means).sum(1)


def power(x, beta):
    x = np.asarray(x, np.float64)
    return np.log(x) if beta == 0 else np.sign(x) * np.abs(x) ** beta


def by_class(x, y):
    return [np.asarray(x, np.float64)[y == label] for label in np.unique(y)]


def unit(x):
    return x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-300)


def clda_features(x, base, beta=0.8, whitening=0.4, pull=0.5, temperature=12):
    x = unit(power(x, beta))
    if base is None:
        return x
    rows = unit(power(base.x, beta))
    groups = by_class(rows, base.y)
    z = np.concatenate([group - group.mean(0) for group in groups])
    values, vectors = np.linalg.eigh(z.T @ z)
    values /= np.average(values, weights=values)
    whitener = vectors / np.sqrt(whitening * values + 1 - whitening) @ vectors.T
    x, centres = (
        unit((v - rows.mean(0)) @ whitener) for v in (x, np.array([g.mean(0) for g in groups]))
    )
    likeness = np.exp(temperature * x @ centres.T)
    likeness /= likeness.sum(1, keepdims=True)
    return unit(x + pull * len(groups) / (len(groups) + 16) * likeness @ centres)


def predictions(data, method, episodes):
    x = data.novel.x.numpy().astype(np.float64)
    if method == "clda":
        x = clda_features(x, data.base)
    found = []
    for support, query in zip(episodes.support.numpy(), episodes.query.numpy(), strict=True):
        means, inverse = x[support].mean(1), np.eye(x.shape[1])
        if method == "fslda":
            inverse = precision(x[support])
        if method == "clda":
            z = (x[support] - means[:, None]).reshape(-1, x.shape[1])
            inverse = np.linalg.inv(z.T @ z + 2 * inverse)
        found.append(lda_scores(means, inverse, x[query]).argmax(1))
    return np.array(found)


def logistic(x, y, C=1.0):
    """Weight [classes, d] and bias [classes] at the optimum, each summing to zero over classes."""
    x = np.asarray(x, np.float64)
    binary, origin = len(np.unique(y)) == 2, x.mean(0)
    solver = "newton-cholesky" if x.shape[1] < 100 else "newton-cg"
    model = LogisticRegression(C=C * (1 + binary), tol=1e-10, max_iter=5000, solver=solver)
    model.fit(x - origin, y)
    weight, bias = model.coef_, model.intercept_ - model.coef_ @ origin
    if binary:
        return np.r_[-weight, weight] / 2, np.r_[-bias, bias] / 2
    return weight, bias - bias.mean()


def philox(counter, key):
    """In Python's integers, from the definition in Salmon et al."""
    c, k = list(counter), list(key)
    for _ in range(10):
        first, second = divmod(0xD2511F53 * c[0], 2**32), divmod(0xCD9E8D57 * c[2], 2**32)
        c = [second[0] ^ c[1] ^ k[0], second[1], first[0] ^ c[3] ^ k[1], first[1]]
        k = [(k[0] + 0x9E3779B9) % 2**32, (k[1] + 0xBB67AE85) % 2**32]
    return c


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)
