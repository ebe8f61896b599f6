"""Parquet datasets and other lazy frames, which may be larger than memory."""

from pathlib import Path
from typing import Literal

import polars as pl

from lagwise.exceptions import FileError, make_read_error


def collect_frame(
    frame: pl.LazyFrame, source: object = "the table", engine: Literal["auto", "streaming"] = "auto"
) -> pl.DataFrame:
    """Collect `frame` with the polars `engine`. If that fails, raise a `FileError` that names `source`."""
    try:
        return frame.collect(engine=engine)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise make_read_error(source, error) from error


def scan_parquet(path: Path) -> pl.LazyFrame:
    """Return a lazy frame over a Parquet file or a directory of them. Raise `FileError` if it is unreadable."""
    if path.is_dir():
        frame = pl.scan_parquet(_list_data_files(path), glob=False, hive_partitioning=True)
        # polars also parses partition keys from the directories above the dataset.
        outer_keys = {part.partition("=")[0] for part in path.parts if "=" in part}
        if outer_keys:
            stored_names = collect_frame(pl.scan_parquet(_list_data_files(path)[0], glob=False).head(0), path).columns
            frame = frame.drop(outer_keys.difference(stored_names), strict=False)
    else:
        frame = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    collect_frame(frame.select(pl.len()), f"{path} as Parquet")
    return frame


def _list_data_files(directory: Path) -> list[Path]:
    """Return the sorted Parquet files below `directory`, except hidden ones and those of unfinished writes."""
    paths = [
        path
        for path in directory.rglob("*.parquet", recurse_symlinks=True)
        if path.is_file() and not any(map(_is_hidden, path.relative_to(directory).parts))
    ]
    if not paths:
        raise FileError(
            f"Cannot read {directory} as Parquet: it has no .parquet file. Pass a file, or a directory of them.",
            value=str(directory),
        )
    return sorted(paths)


def _is_hidden(name: str) -> bool:
    """Return whether Spark and Hive skip the file or directory `name`, such as `_temporary`."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)
