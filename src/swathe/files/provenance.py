"""What every stored file says of itself."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from swathe.errors import SwatheError
from swathe.version import VERSION

FORMAT = 2


def stamped(**content: Any) -> dict[str, Any]:
    return {"format": FORMAT, "swathe": VERSION, "time": datetime.now(UTC).isoformat(), **content}


def checked(content: dict[str, Any], path: Path) -> dict[str, Any]:
    if content["format"] > FORMAT:
        raise SwatheError(f"{path} was written by swathe {content['swathe']}, in a newer format; upgrade swathe.")
    return content
