"""From sections to the page, and to the files of their figures. Every text is escaped."""

import base64
import hashlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from swathe.files.atomic import replacing
from swathe.report.figure_files import as_svg, save
from swathe.report.page import Explorer, Section, pictures_in

MAX_BYTES = 4_900_000
SCRIPT = Path(__file__).with_name("templates") / "explorer.js"


def write_page(path: Path, title: str, sections: Sequence[Section], figures: Path | None = None) -> None:
    """`figures` is a folder for their files."""
    pictures, sources = pictures_in(sections), {}
    if figures:
        figures.mkdir(parents=True, exist_ok=True)
    for picture in pictures.values():
        sources[picture.name] = base64.b64encode(svg := as_svg(picture.figure)).decode()
        if figures:
            save(picture, svg, figures)
    environment = Environment(
        loader=PackageLoader("swathe.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    script = SCRIPT.read_text(encoding="utf-8")
    allowed = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    render = partial(
        environment.get_template("report.html").render, title=title, sections=sections, sources=sources, script=script
    )
    page = render(allowed=allowed, room=0)
    if any(isinstance(block, Explorer) for section in sections for block in section.blocks):
        page = render(allowed=allowed, room=MAX_BYTES - len(page.encode()))
    with replacing(path) as draft:
        draft.write_text(page, "utf-8")
