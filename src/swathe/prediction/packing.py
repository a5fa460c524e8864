"""Data classes as a zip of JSON and of numpy arrays, which loads without running any code of the file's."""

import io
import json
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from swathe.space.region import Space
from swathe.space.stored import space_from_data, space_to_data


def pack(value: object, about: Mapping[str, Any] | None = None) -> bytes:
    """The names of the classes and of their fields become part of the format."""

    def encoded(item: Any) -> Any:
        if isinstance(item, np.ndarray | bytes):
            member = str(len(file.filelist))
            if isinstance(item, bytes):
                file.writestr(member, item, zipfile.ZIP_STORED)
            else:
                with file.open(member, "w", force_zip64=True) as stream:
                    np.save(stream, item, allow_pickle=False)
            return {type(item).__name__: member}
        if isinstance(item, Space):
            return {"Space": space_to_data(item)}
        if is_dataclass(item) or hasattr(item, "_fields"):
            names = [field.name for field in fields(item)] if is_dataclass(item) else item._fields
            return {type(item).__name__: {name: encoded(getattr(item, name)) for name in names}}
        if isinstance(item, Mapping):
            return {"dict": {key: encoded(part) for key, part in item.items()}}
        if isinstance(item, list | tuple):
            return {type(item).__name__: list(map(encoded, item))}
        return item.item() if isinstance(item, np.generic) else item

    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        file.writestr("content.json", json.dumps(encoded(value)))
        file.writestr("about.json", json.dumps(about, default=str))
    return data.getvalue()


def unpack(data: bytes, classes: Iterable[type]) -> Any:
    """Raises KeyError for any class but these."""
    file, known = zipfile.ZipFile(io.BytesIO(data)), {kind.__name__: kind for kind in (dict, *classes)}

    def decoded(item: Any) -> Any:
        if not isinstance(item, dict):
            return item
        [(kind, content)] = item.items()
        match kind:
            case "ndarray":
                return np.load(io.BytesIO(file.read(content)))
            case "bytes":
                return file.read(content)
            case "Space":
                return space_from_data(content)
            case "list" | "tuple":
                return (list if kind == "list" else tuple)(map(decoded, content))
        return known[kind](**{name: decoded(part) for name, part in content.items()})

    return decoded(json.loads(file.read("content.json")))
