"""A saved model: an uncompressed zip of a JSON manifest and plain arrays."""

import json
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import is_dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import narwhals as nw
import numpy as np

from lagwise.data.arguments import to_list
from lagwise.exceptions import Argument, FileError, LagwiseError, ModelFileError, ParameterError
from lagwise.io.write import write_atomically
from lagwise.models.config import ModelConfig
from lagwise.models.state import FittedState, LocalState
from lagwise.numerics.arrays import Array
from lagwise.serialization.codec import Decoder, Encoder
from lagwise.serialization.migrations import FORMAT_VERSION, migrate_manifest
from lagwise.version import __version__

FORMAT_NAME = "lagwise model"
MANIFEST_NAME = "manifest.json"
# In memory, `file_options` has the model's own frame library under this key if it was loaded with another one.
SAVED_BACKEND_KEY = "saved_backend"


def write_model(
    config: ModelConfig, state: FittedState, path: Path, validate_destination: Callable[[], None] | None = None
) -> None:
    """Write a fitted model to `path`. An existing file is replaced only by a complete one.

    `validate_destination` is called just before that, and may raise to leave the file as it is.
    """
    local = state.get_local_state()
    file_options = dict(local.file_options)
    backend = file_options.pop(SAVED_BACKEND_KEY, local.panel.key_schema.backend.value)
    encoder = Encoder()
    manifest = {
        "format": FORMAT_NAME,
        "version": FORMAT_VERSION,
        "library_version": __version__,
        "backend": backend,
        "config": encoder.encode_value(config.make_serializable(local.panel)),
        "state": encoder.encode_value(replace(local.drop_old_rows(), file_options=file_options)),
        "arrays": len(encoder.arrays),
    }

    def write_archive(stream: IO[bytes]) -> None:
        with zipfile.ZipFile(stream, "w") as archive:
            archive.writestr(MANIFEST_NAME, json.dumps(manifest))
            for index, array in enumerate(encoder.arrays):
                with archive.open(f"{index}.npy", "w", force_zip64=True) as entry:
                    np.save(entry, array, allow_pickle=False)
        if validate_destination:
            validate_destination()

    write_atomically(path, write_archive)


def read_model(path: Path, user_terms: Iterable[type], backend: str | None) -> tuple[ModelConfig, LocalState]:
    """Return the configuration and the state in the file at `path`. See `load`."""
    if backend not in (None, "pandas", "polars"):
        raise ParameterError(t"{Argument('backend', backend)} is invalid. Pass 'pandas' or 'polars'.")
    user_terms = to_list(user_terms)
    if invalid := [term for term in user_terms if not (isinstance(term, type) and is_dataclass(term))]:
        raise ParameterError(
            t"{Argument('terms')} has {invalid[0]!r}. Pass the class of each user-defined term.", value=invalid[0]
        )
    try:
        manifest, arrays = _read_entries(path)
        saved_backend = manifest["backend"]
        manifest["backend"] = backend or saved_backend
        migrate_manifest(manifest, arrays)
        decoder = Decoder(arrays, nw.Implementation(manifest["backend"]), user_terms)
        config = decoder.decode_value(manifest["config"])
        state = decoder.decode_value(manifest["state"])
        if not (isinstance(config, ModelConfig) and isinstance(state, LocalState)):
            raise ValueError("it has no configuration or no state")
        state.model.validate_feature_names()
        if manifest["backend"] != saved_backend:
            state = replace(state, file_options=state.file_options | {SAVED_BACKEND_KEY: saved_backend})
    except ModelFileError as error:
        error.parameter = "path"
        raise
    except LagwiseError:
        raise
    except OSError as error:
        message = f"Cannot read {path}: {error.strerror or error}. Check the path."
        raise FileError(message, parameter="path", value=path) from error
    except ImportError as error:
        raise ParameterError(
            t"{path} was fitted with {error.name}. Install it, or pass {Argument('backend', 'polars')}.",
            parameter="backend",
            value=backend,
        ) from error
    except Exception as error:  # A damaged or foreign file can fail in the zip, the JSON, an array or the structure.
        message = f"{path} is not a lagwise model, or is damaged ({error}). Save or copy it again."
        raise ModelFileError(message, parameter="path", value=path) from error
    return config, state


def _read_entries(path: Path) -> tuple[dict[str, Any], list[Array]]:
    """Return the manifest and the arrays. `ZipFile.read` verifies the CRC-32 of each entry."""
    with zipfile.ZipFile(path) as archive:
        # Entries are never compressed, so a valid model cannot unpack to more than its size.
        if (size := sum(entry.file_size for entry in archive.infolist())) > path.stat().st_size:
            raise ValueError(f"it would unpack to {size:,} bytes, more than its size")
        manifest: dict[str, Any] = json.loads(archive.read(MANIFEST_NAME))
        if manifest["format"] != FORMAT_NAME or manifest["version"] < 1:
            raise ValueError(f"its format is {manifest['format']!r}, version {manifest['version']}")
        if manifest["version"] > FORMAT_VERSION:
            raise ModelFileError(
                f"{path} has format version {manifest['version']}, and lagwise {__version__} reads up to "
                f"{FORMAT_VERSION}. Upgrade lagwise.",
                parameter="path",
                value=path,
            )
        entries = (BytesIO(archive.read(f"{index}.npy")) for index in range(manifest["arrays"]))
        return manifest, [np.lib.format.read_array(entry, allow_pickle=False) for entry in entries]
