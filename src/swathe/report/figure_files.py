"""A figure as files: SVG, which the page also shows, PDF, and its data as CSV."""

import io
import logging
from pathlib import Path

from matplotlib import rc_context
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.text import Text

from swathe.files.tables import write_table
from swathe.report.layout import POINTS
from swathe.report.page import Picture

# It reports that the plain Helvetica of PDF is called medium.
logging.getLogger("matplotlib.font_manager").addFilter(lambda record: "for Helvetica" not in record.getMessage())
PIXELS_DPI = 200  # Of the marks that are too many to keep as shapes.


def as_svg(figure: Figure) -> bytes:
    figure.dpi = PIXELS_DPI
    FigureCanvasSVG(figure).print_svg(
        data := io.BytesIO(), metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
    )
    figure.dpi = POINTS
    return data.getvalue()


def save(picture: Picture, svg: bytes, folder: Path) -> None:
    from matplotlib.backends.backend_pdf import FigureCanvasPdf

    write_table(picture.data, folder / f"{picture.name}.csv")
    (folder / f"{picture.name}.svg").write_bytes(svg)
    # Every reader has Helvetica, and embedding a font takes longer than the drawing.
    texts = "".join(text.get_text() for text in picture.figure.findobj(Text))
    western = texts == texts.encode("cp1252", "replace").decode("cp1252")
    with rc_context({"pdf.use14corefonts": western, "pdf.fonttype": 42}):
        picture.figure.dpi = PIXELS_DPI
        FigureCanvasPdf(picture.figure).print_pdf(folder / f"{picture.name}.pdf", metadata={"CreationDate": None})
