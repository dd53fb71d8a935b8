"""The ``.kohort`` file: a ZIP archive of one JSON document and NumPy arrays. Never pickle."""

import io
import json
import math
import os
import zipfile
from typing import Any

import numpy as np
from numpy.lib import format as npy
from sklearn.base import BaseEstimator

import kohort
from kohort._types import Array
from kohort.io._values import decode, encode
from kohort.io.files import replacing

FORMAT_VERSION = 1
_DOCUMENT = "model.json"


def save(model: BaseEstimator, path: str | os.PathLike[str]) -> None:
    """Write one of kohort's estimators, or a pipeline of them, to a file.

    The file appears whole or not at all.

    Raises
    ------
    ValueError
        If the model holds code, such as a callable metric, or its fitted state is incomplete.
    """
    if not isinstance(model, BaseEstimator):
        raise ValueError(f"save takes an estimator, then a path; got a {type(model).__name__}.")
    arrays: list[Array] = []
    document = {
        "format": FORMAT_VERSION,
        "written_by": kohort.__version__,
        "model": encode(model, arrays, "the model"),
        "arrays": len(arrays),
    }
    try:
        decode(json.loads(json.dumps(document["model"])), arrays)
    except ValueError as error:
        raise ValueError(f"The model could not be loaded again: {error}. Refit it.") from error
    # Members are dated 1980, so that equal models give equal bytes.
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), json.dumps(document, indent=1))
        for index, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{index}.npy"), "w", force_zip64=True) as member:
                npy.write_array(member, array, allow_pickle=False)


def _read_array(content: bytes) -> Array:
    stream = io.BytesIO(content)
    is_first_version = npy.read_magic(stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    if math.prod(shape) * max(dtype.itemsize, 1) > len(content):
        raise ValueError("an array is larger than its data")
    stream.seek(0)
    return np.asarray(npy.read_array(stream, allow_pickle=False), order="C")


def _read(archive: zipfile.ZipFile, size: int) -> Any:
    """The model, or the format's version if that is too new."""
    if sum(member.file_size for member in archive.infolist()) > size:
        raise ValueError("its contents are larger than the file")
    document = json.loads(archive.read(_DOCUMENT))
    if document["format"] > FORMAT_VERSION:
        return int(document["format"])
    arrays = [_read_array(archive.read(f"{index}.npy")) for index in range(document["arrays"])]
    model = decode(document["model"], arrays)
    if not isinstance(model, BaseEstimator):
        raise ValueError("it holds no estimator")
    return model


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model written by `save`. No code from the file is run.

    Raises
    ------
    ValueError
        If the file is damaged, is not a model, or needs a newer kohort.
    """
    with open(path, "rb") as file:  # noqa: PTH123
        try:
            model = _read(zipfile.ZipFile(file), os.fstat(file.fileno()).st_size)
        except Exception as error:  # damage surfaces as nearly any kind of exception
            raise ValueError(f"{path} is damaged or is not a kohort model: {error}") from error
    if isinstance(model, int):
        raise ValueError(
            f"{path} has model format {model}, newer than the {FORMAT_VERSION} that kohort "
            f"{kohort.__version__} reads. Upgrade kohort."
        )
    return model
