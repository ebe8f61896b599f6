"""`lagwise.load` and `lagwise.updating`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

lazy from filelock import FileLock

from lagwise.exceptions import FileError
from lagwise.forecaster import Forecaster, get_config, get_fitted_state, make_fitted_forecaster
from lagwise.serialization.model_file import read_model, write_model


def load(path: str | PathLike[str], *, terms: Iterable[type] = (), backend: str | None = None) -> Forecaster:
    """Open a saved model of this or any earlier release. No code from the file is run.

    Args:
        path: The file that `Forecaster.save` wrote.
        terms: The classes of the model's user-defined terms, if it has any.
        backend: "pandas" or "polars", for the results. By default the library of the table that it was fitted to.

    Returns:
        The fitted model.

    Example:
        >>> history = lagwise.read("examples/bikes.csv", target_col="rides")
        >>> lagwise.Forecaster(7).fit(history).save("bikes.lagwise")
        >>> lagwise.load("bikes.lagwise").horizon
        7
    """
    return make_fitted_forecaster(*read_model(Path(path), terms, backend))


@contextmanager
def updating(
    path: str | PathLike[str], *, terms: Iterable[type] = (), backend: str | None = None
) -> Iterator[Forecaster]:
    """Lock and load a saved model, and save it again if the `with` block succeeds.

    Another process that updates the same file waits for the lock. If a `save` replaces the file meanwhile, it
    is kept, and the end of the block raises `FileError`.

    Args:
        path: The file that `Forecaster.save` wrote.
        terms: The classes of the model's user-defined terms, if it has any.
        backend: "pandas" or "polars", for the results. By default the library of the table that it was fitted to.

    Returns:
        A context manager that yields the model.

    Example:
        >>> history = lagwise.read("examples/bikes.csv", target_col="rides")
        >>> is_new = pl.col("ds") == pl.col("ds").max()
        >>> lagwise.Forecaster(7).fit(history.remove(is_new)).save("bikes.lagwise")
        >>> with lagwise.updating("bikes.lagwise") as model:
        ...     model.update(history.filter(is_new)).is_fitted
        True
    """
    path = Path(path)
    if not path.is_file():
        raise FileError(f"Cannot read {path}: there is no such file. Check the path.", parameter="path", value=path)
    lock = FileLock(f"{path.resolve()}.lock")
    try:
        acquired_lock = lock.acquire()
    except OSError as error:
        raise FileError(
            f"Cannot lock {path} with {lock.lock_file}: {error.strerror or error}. "
            "Remove the entry that has that name, or move the model to a writable directory.",
            parameter="path",
            value=path,
        ) from error
    with acquired_lock:
        version = _get_file_version(path)

        def validate_version() -> None:
            if _get_file_version(path) != version:
                message = f"{path} was replaced during the update, which is therefore not saved. Run the update again."
                raise FileError(message, parameter="path", value=path)

        model = load(path, terms=terms, backend=backend)
        yield model
        write_model(get_config(model), get_fitted_state(model), path, validate_version)


def _get_file_version(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_ino, status.st_mtime_ns, status.st_size
