"""The two yardsticks that fastfsl's speed is stated against. Their maths must not change.

per-episode: the papers' procedure, one episode at a time, in NumPy and scikit-learn.
batched:     what a skilled user gets from plain PyTorch, with the same algebra as the kernels.

Each returns predictions [episodes, queries] as class positions, from features x [n, d] and
row indices support [episodes, way, shot] and query [episodes, queries].
"""

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression


def by_class(x, labels):
    return [x[labels == name] for name in np.unique(labels)]


def tukey(x, beta):
    return np.sign(x) * np.abs(x) ** beta


def per_episode_fslda(x, support, query, dtype=np.float64, floor=0.4):
    _, way, shot = support.shape
    dim, dof = x.shape[1], way * (shot - 1)
    alpha = dof / max(dim, dof + floor * dim)
    predictions = []
    for s, q in zip(support, query):
        means = x[s].astype(dtype).mean(1)
        centred = (x[s] - means[:, None]).reshape(-1, dim)
        shrunk = alpha * centred.T @ centred / max(dof, 1) + (1 - alpha) * np.eye(dim, dtype=dtype)
        weights = np.linalg.solve(shrunk, means.T).T
        predictions.append((x[q] @ weights.T - 0.5 * (weights * means).sum(1)).argmax(1))
    return np.array(predictions)


def per_episode_dc(
    x, support, query, base, *, psdc, beta=0.5, k=2, alpha=0.21, samples=750, seed=0, tol=1e-4
):
    """Time it at scikit-learn's default tol; as an oracle, pass 1e-8 so that the fit converges."""
    rng = np.random.default_rng(seed)
    means = np.stack([rows.mean(0) for rows in base])
    covariances = np.stack([np.cov(rows.T) for rows in base])
    _, way, shot = support.shape
    predictions = []
    for s, q in zip(support, query):
        real = tukey(x[s], beta)
        if psdc and shot > 1:
            real = np.concatenate([real, real.mean(1, keepdims=True)], 1)
        anchors, count = real.reshape(-1, x.shape[1]), samples // real.shape[1]
        labels = np.repeat(np.arange(way), real.shape[1])
        drawn = []
        for anchor in anchors:
            near = np.argsort(((means - anchor) ** 2).sum(1))[:k]
            mean = (means[near].sum(0) + anchor) / (k + 1)
            covariance = covariances[near].sum(0) / (k + 1 if psdc else k) + alpha
            drawn.append(rng.multivariate_normal(mean, covariance, count, check_valid="ignore"))
        model = LogisticRegression(max_iter=1000, tol=tol)
        model.fit(np.concatenate([anchors, *drawn]), np.r_[labels, np.repeat(labels, count)])
        predictions.append(model.predict(tukey(x[q], beta)))
    return np.array(predictions)


def gather(x, rows):
    return x.index_select(0, rows.flatten().long()).view(*rows.shape, -1)


def batched_fslda(x, support, query, batch=16, device="cpu", floor=0.4):
    """Woodbury form: the fast one while way * shot < d."""
    x, support, query = (torch.as_tensor(a, device=device) for a in (x, support, query))
    _, way, shot = support.shape
    predictions = []
    for s, q in zip(support.split(batch), query.split(batch)):
        rows = gather(x, s)
        weights = means = rows.mean(2)
        if shot > 1:
            centred = (rows - means[:, :, None]).flatten(1, 2)
            gram = centred @ centred.mT
            gram.diagonal(dim1=1, dim2=2).add_(
                max(x.shape[1] - way * (shot - 1), floor * x.shape[1])
            )
            solved = torch.cholesky_solve(centred @ means.mT, torch.linalg.cholesky(gram))
            weights = means - solved.mT @ centred
        scores = weights @ gather(x, q).mT - 0.5 * (weights * means).sum(2, keepdim=True)
        predictions.append(scores.argmax(1))
    return torch.cat(predictions).cpu().numpy()


def dot(a, b):
    return (a * b).sum((1, 2), keepdim=True)


def lbfgs(objective, x, inverse_hessian, passes):
    """One independent L-BFGS per episode; a step that does not descend is halved."""
    history, scale = [], 1.0
    value, grad = objective(x)
    length = torch.ones_like(value)
    for _ in range(passes):
        direction, weights = grad.clone(), []
        for s, y, rho in reversed(history):
            weights.append(dot(s, direction) * rho)
            direction -= weights[-1] * y
        direction = direction @ inverse_hessian * scale
        for (s, y, rho), weight in zip(history, reversed(weights)):
            direction += s * (weight - dot(y, direction) * rho)
        s = -length * direction
        new_value, new_grad = objective(x + s)
        y, better = new_grad - grad, new_value <= value
        curved = dot(s, y) > 1e-12
        scale = torch.where(curved, dot(s, y) / dot(y, y @ inverse_hessian), 1.0)
        history = [*history[-11:], (s, y, torch.where(curved, 1 / dot(s, y), 0.0))]
        x, grad = torch.where(better, x + s, x), torch.where(better, new_grad, grad)
        value, length = torch.where(better, new_value, value), torch.where(better, 1.0, length / 2)
    return x


def batched_dc(
    x,
    support,
    query,
    base,
    *,
    psdc,
    beta=0.5,
    k=2,
    alpha=0.21,
    samples=750,
    batch=2,
    passes=26,
    device="cpu",
):
    """Sets up, then returns a function that predicts, so that the two can be timed apart."""
    with torch.device(device):
        x, support, query = (torch.as_tensor(a) for a in (tukey(x, beta), support, query))
        base = [torch.as_tensor(rows) for rows in base]
        (_, way, shot), dim = support.shape, x.shape[1]
        means = torch.stack([rows.mean(0) for rows in base])
        factors = [(rows - rows.mean(0)) / (len(rows) - 1) ** 0.5 for rows in base]
        depth = way * samples
        pool = torch.cat([torch.randn(depth, len(f)) @ f for f in factors])
        pool /= (k + 1 if psdc else k) ** 0.5
        pooled = sum(f.T @ f for f in factors) / len(base) + alpha
        curvature = 0.003 * depth
        inverse_hessian = torch.block_diag(
            torch.linalg.inv(torch.eye(dim) + curvature * pooled), torch.tensor([[1 / curvature]])
        )
        penalised = torch.cat([torch.ones(dim), torch.zeros(1)])

    def solve(s, q):
        real = gather(x, s)
        if psdc and shot > 1:
            real = torch.cat([real, real.mean(2, keepdim=True)], 2)
        size, per_class = len(real), real.shape[2]
        anchors, count = real.flatten(1, 2), samples // per_class
        near = torch.cdist(anchors, means[None]).topk(k, largest=False).indices
        centres = (means[near].sum(2) + anchors) / (k + 1)
        origin = centres.mean(1, keepdim=True)
        rows = (
            torch.rand(size, depth).argsort(1)[:, : way * per_class * count].view(size, -1, count)
        )
        drawn = gather(pool, near[:, :, :1] * depth + rows)
        for j in range(1, k):
            drawn += gather(pool, near[:, :, j, None] * depth + rows)
        drawn.add_((centres - origin)[:, :, None]).add_(alpha**0.5 * torch.randn(*rows.shape, 1))
        design = torch.ones(size, way * per_class * (count + 1), dim + 1)
        design[:, : way * per_class, :dim] = anchors - origin
        design[:, way * per_class :, :dim] = drawn.flatten(1, 2)
        labels = torch.arange(way).repeat_interleave(per_class)
        target = torch.eye(way)[torch.cat([labels, labels.repeat_interleave(count)])].T

        def objective(w):
            log_p = (w @ design.mT).log_softmax(1)
            value = 0.5 * dot(w * penalised, w) - dot(log_p, target)
            return value, (log_p.exp() - target) @ design + w * penalised

        class_means = (centres - origin).view(size, way, per_class, dim).mean(2)
        start = class_means @ inverse_hessian[:dim, :dim]
        norms = (start * class_means).sum(2, keepdim=True)
        start = torch.cat([start, -0.5 * norms], 2) * 8 / norms.mean(1, keepdim=True)
        w = lbfgs(objective, start, inverse_hessian, passes)
        return ((gather(x, q) - origin) @ w[:, :, :dim].mT + w[:, None, :, dim]).argmax(2)

    def predict():
        with torch.device(device):
            pairs = zip(support.split(batch), query.split(batch))
            return torch.cat([solve(s, q) for s, q in pairs]).cpu().numpy()

    return predict
