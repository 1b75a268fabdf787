"""Writes rows `x` and labels `y` in each format, as the project that it comes from does."""

import collections
import csv
import pickle

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.numpy
import torch


def by_class(x, y):
    classes = collections.defaultdict(list)
    for row, label in zip(x, y.tolist(), strict=True):
        classes[label].append(row)
    return classes


def npz(path, x, y):
    with path.open("wb") as file:
        np.savez(file, features=x, labels=y)


def npy(path, x, y):
    with path.open("wb") as file:
        np.save(file, x)
    np.save(path.with_name(f"{path.stem}_labels.npy"), y)


def safetensor(path, x, y):
    safetensors.numpy.save_file({"features": x, "labels": y}, path)


def dc(path, x, y, protocol=4):
    path.write_bytes(pickle.dumps(by_class(x, y), protocol))


def simpleshot(path, x, y):
    logits = by_class([None] * len(y), y)
    path.write_bytes(pickle.dumps([x.mean(0), -1, by_class(x, y), logits]))


def tim(path, x, y):
    content = {"concat_features": torch.tensor(x), "concat_labels": torch.tensor(y)}
    path.write_bytes(pickle.dumps(content))


def closerlook(path, x, y):
    with h5py.File(path, "w") as file:
        file["all_feats"] = np.pad(x, [(0, 5)] + [(0, 0)] * (x.ndim - 1))
        file["all_labels"] = np.pad(y, (0, 5))
        file["count"] = np.int32([len(y)])


def easyfsl_parquet(path, x, y):
    pq.write_table(pa.table({"embedding": list(x), "class_name": y}), path, compression="gzip")


def easyfsl_pickle(path, x, y):
    classes = {label: torch.tensor(np.stack(rows)) for label, rows in by_class(x, y).items()}
    path.write_bytes(pickle.dumps(classes))


def torch_dict(path, x, y, zipped=True):
    content = {"features": torch.tensor(x), "labels": torch.tensor(y)}
    torch.save(content, path, _use_new_zipfile_serialization=zipped)


def parquet(path, x, y):
    columns = {f"f{i}": column for i, column in enumerate(x.T)}
    pq.write_table(pa.table({**columns, "label": y}), path)


def text(path, x, y, delimiter=","):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerow(["label", *(f"f{i}" for i in range(x.shape[1]))])
        writer.writerows([label, *row] for label, row in zip(y.tolist(), x.tolist(), strict=True))


WRITERS = {
    "npz": npz,
    "npy": npy,
    "safetensors": safetensor,
    **{f"dc {n}": lambda *given, n=n: dc(*given, protocol=n) for n in (2, 3, 4, 5)},
    "simpleshot": simpleshot,
    "tim": tim,
    "closerlook": closerlook,
    "easyfsl parquet": easyfsl_parquet,
    "easyfsl pickle": easyfsl_pickle,
    "torch": torch_dict,
    "old torch": lambda *given: torch_dict(*given, zipped=False),
    "parquet": parquet,
    "csv": text,
    "tsv": lambda *given: text(*given, delimiter="\t"),
}
