"""Telling the formats apart. They have no fixed file endings."""

import re
from pathlib import Path

from swathe.files.contents import read_text
from swathe.space.formats import acts, pict
from swathe.space.region import Space


def read_model_file(path: Path) -> Space:
    text = read_text(path)
    if text.lstrip().startswith("<"):
        return acts.read_xml(text)
    if re.search(r"^\s*\[\s*(system|parameters?)\s*\]\s*(--.*)?$", text, re.IGNORECASE | re.MULTILINE):
        return acts.read_sections(text)
    return pict.read(text)
