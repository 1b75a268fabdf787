"""A reader for each format. A file's first bytes choose it, never its name."""

import re
import zipfile
from collections.abc import Callable
from pathlib import Path

from fastfsl.data.errors import whole
from fastfsl.data.readers import arrays, objects
from fastfsl.data.readers.delimited import read_delimited
from fastfsl.data.readers.parquet import read_parquet
from fastfsl.data.readers.rows import Request, Rows

Reader = Callable[[Path, Request], Rows]

_FORMATS: dict[bytes, Reader] = {
    rb"\x93NUMPY": arrays.read_npy,
    rb"\x89HDF": arrays.read_hdf5,
    rb"PAR1[^\w,;]": read_parquet,
    rb".{4}\0{4}\{": arrays.read_safetensors,
    rb"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19": objects.read_torch,  # before torch 1.6
    rb"\x80[\x02-\x05]|\([dl]p\d+\n|[}\]]q[\0\1]|c[\w.]+\n[\w.]+\n[(pq]": objects.read_pickled,
}
_MISTAKES = {
    rb"\Z": "it is empty. Save, copy or download it again.",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|!--|\?xml|html|head|body|meta|script)": (
        "it is a web page (HTML), not the file that the page offers. Download it in a browser."
    ),
    rb"version https://git-lfs": "it is a Git LFS pointer, not the data. Run `git lfs pull`.",
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|.{257}ustar": (
        "it is compressed, or an archive. Unpack it first."
    ),
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF.{4}WEBP": (
        "it is an image, not features. Turn images into features with `fastfsl extract`."
    ),
    rb"%PDF-": "it is a PDF document, not features.",
    rb'\s*(\{\s*"|\[\s*[\[{])': "it is JSON, which is not read. Save it as .npz or CSV.",
}


def read_rows(path: Path, request: Request) -> Rows:
    return reader_of(path)(path, request)


def reader_of(path: Path) -> Reader:
    with path.open("rb") as file:
        head = file.read(1024)
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _zip_reader(path)
    for signature, reader in _FORMATS.items():
        if re.match(signature, head, re.DOTALL):
            return reader
    for signature, message in _MISTAKES.items():
        if re.match(signature, head, re.DOTALL):
            raise ValueError(message)
    return read_delimited


def _zip_reader(path: Path) -> Reader:
    with whole(".npz or torch file"), zipfile.ZipFile(path) as archive:
        members = archive.namelist()
    if any(name.endswith("/data.pkl") for name in members):
        return objects.read_zipped_torch
    if all(name.endswith(".npy") for name in members):
        return arrays.read_npz
    if {"xl/workbook.xml", "content.xml"} & set(members):
        raise ValueError("it is a spreadsheet, such as Excel's. Save it as CSV UTF-8.")
    raise ValueError("it is a zip archive. Unpack it first.")
