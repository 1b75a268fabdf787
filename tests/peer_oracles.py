"""The peers' rules as their authors state them: one episode, float64, on the rows themselves.

Each takes support `s` [n, d], its labels `y`, queries `q` and the base mean, and gives the queries'
scores [q, way].
"""

import numpy as np
import oracles
import torch
from oracles import unit
from scipy.special import softmax


def distances(x, centres):
    return ((x[:, None] - centres) ** 2).sum(2)


def means(s, y, q=None, weights=None):
    onehot = np.eye(y.max() + 1)[y]
    if q is not None:
        s, onehot = np.r_[s, q], np.r_[onehot, weights]
    return onehot.T @ s / onehot.sum(0)[:, None]


def simpleshot(s, y, q, base):
    return -distances(unit(q - base), means(unit(s - base), y))


def logistic(s, y, q, base, C=1.0):
    weight, bias = oracles.logistic(unit(s), y, C)
    return unit(q) @ weight.T + bias


def ridge(s, y, q, base, ridge=50.0):
    s, q = (np.c_[x, np.ones(len(x))] for x in (s, q))
    system = s @ s.T + len(s) * ridge * np.eye(len(s))
    return q @ s.T @ np.linalg.solve(system, np.eye(y.max() + 1)[y])


def bdcspn(s, y, q, base, temperature=10.0):
    s, q = unit(s - base), unit(q - base)
    q = q + s.mean(0) - q.mean(0)
    x, centres = np.r_[s, q], means(s, y)
    cosines = unit(x) @ unit(centres).T
    weights = softmax(temperature * cosines, 1)
    for k in np.unique(cosines.argmax(1)):
        own = cosines.argmax(1) == k
        centres[k] = (weights[own, k, None] * x[own]).mean(0)
    return -distances(q, centres)


def laplacianshot(s, y, q, base, smoothing=1.0, knn=3, steps=20):
    scores = alone = bdcspn(s, y, q, base)
    graph = np.zeros((len(q), len(q)))
    for i, gaps in enumerate(distances(unit(q - base), unit(q - base))):
        graph[i, gaps.argsort()[1:knn]] = 1
    for _ in range(steps):
        scores = alone + smoothing * graph @ softmax(scores, 1)
    return scores


def tim(s, y, q, base, solver="adm", steps=150, lr=1e-4):
    s, q = unit(s), unit(q)
    if solver == "gd":
        return _tim_by_autograd(*map(torch.from_numpy, (s, y, q, means(s, y))), steps, lr)
    x, centres = np.r_[s, q], means(s, y)
    u = np.r_[np.full(len(s), 0.1 / 1.1), np.full(len(q), len(s) / len(q))]
    for _ in range(steps):
        p = softmax(-15 * distances(x, centres) / 2, 1)
        soft = p[len(s) :] ** 1.1
        soft /= soft.sum(0) ** 0.5
        t = np.r_[np.eye(len(centres))[y], soft / soft.sum(1, keepdims=True)]
        for k, centre in enumerate(centres):
            centre += (u * (t - p)[:, k]) @ (x - centre) / (u @ t[:, k])
    return -distances(q, centres)


def _tim_by_autograd(s, y, q, centres, steps, lr):
    adam = torch.optim.Adam([centres.requires_grad_()], lr)
    for _ in range(steps):
        loss = 0.1 * torch.nn.functional.cross_entropy(-7.5 * distances(s, centres), y)
        p = (-7.5 * distances(q, centres)).softmax(1)
        loss += 0.1 * torch.special.entr(p).sum(1).mean() - torch.special.entr(p.mean(0)).sum()
        adam.zero_grad()
        loss.backward()
        adam.step()
    return -7.5 * distances(q, centres).detach().numpy()


def transport(plan):
    share = len(plan) / plan.shape[1]
    for _ in range(1000):
        totals = plan.sum(1)
        plan = plan / totals[:, None]
        plan = plan * share / plan.sum(0)
        if np.abs(totals - plan.sum(1)).max() < 1e-6:
            break
    return plan


def ptmap(s, y, q, base, steps=20):
    s, q = (unit(oracles.power(x + 1e-6, 0.5)) for x in (s, q))
    s, q = (unit(x - x.mean(0)) for x in (s, q))
    centres = means(s, y)
    for _ in range(steps):
        centres += 0.2 * (means(s, y, q, transport(np.exp(-10 * distances(q, centres)))) - centres)
    return transport(np.exp(-10 * distances(q, centres)))


def softkmeans(s, y, q, base, temperature=5.0, steps=30):
    s, q = (unit(x - np.r_[s, q].mean(0)) for x in (s, q))
    centres = means(s, y)
    for _ in range(steps):
        centres = means(s, y, q, softmax(-temperature * distances(q, centres), 1))
    return -temperature * distances(q, centres)
