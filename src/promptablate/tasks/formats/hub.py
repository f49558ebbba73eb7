"""Hugging Face data sets, through their own library."""

import os
from collections.abc import Iterator
from typing import Any

from promptablate.core.errors import InputError
from promptablate.files.rows import Row, make_row
from promptablate.tasks.spec import Source


def read(source: Source) -> Iterator[Row]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")
    try:
        import datasets
    except ImportError:
        raise InputError(
            f"The data set {source.dataset} needs an extra. "
            "In promptablate's folder, run: pip install '.[datasets]'"
        ) from None
    try:
        data = datasets.load_dataset(
            source.dataset, source.subset, split=source.split, revision=source.revision
        )
    except Exception as error:  # the library's errors share no base class
        raise InputError(
            f"The data set {source.dataset} cannot be loaded: {error}\n"
            "Check 'dataset', 'subset', 'split' and 'revision', and HF_TOKEN if it is private."
        ) from None
    if source.split is None:
        data = _only_or_test_split(source, data)
    # A class is stored as a number counted from 0, and its name is what the key means.
    classes = {n: f.names for n, f in data.features.items() if isinstance(f, datasets.ClassLabel)}
    for number, record in enumerate(data, 1):
        for column, names in classes.items():
            record[column] = names[record[column]] if record[column] in range(len(names)) else ""
        yield make_row(f"{source.dataset}, row {number}", record)


def _only_or_test_split(source: Source, splits: Any) -> Any:
    if "test" not in splits and len(splits) > 1:
        raise InputError(
            f"The data set {source.dataset} has the splits {', '.join(splits)}. Set 'split:'."
        )
    return splits["test"] if "test" in splits else next(iter(splits.values()))
