from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from swathe.report.drawing import dots, finish, heat_map, label_rows, panels, short, styled
from swathe.report.figure_files import as_svg


@pytest.mark.parametrize(("count", "length", "columns"), [(1, 3, 3), (5, 40, 3), (3, 12, 30)])
def test_labels_stay_inside_a_figure_and_clear_of_other_panels(count, length, columns):
    names = [f"{n}{'W' * length}" for n in range(columns)]
    with styled({}):
        axes = panels(count, 2.2, across=3)
        for number, panel in enumerate(axes):
            if number % 2:
                dots(panel, 1e6 * np.arange(3), "marks", 0, 1)
                label_rows(panel, names[:3])
            else:
                heat_map(panel, pd.DataFrame(np.eye(3, columns), names[:3], names))
            panel.set(xlabel="across", ylabel="up", title="above")
        finish(axes, "name", "", pd.DataFrame())
        renderer = FigureCanvasAgg(axes[0].figure).get_renderer()
        boxes = [panel.get_tightbbox(renderer).padded(-3) for panel in axes]
    assert all(axes[0].figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_a_label_stays_text_in_the_picture():
    with styled({}):
        [axes] = panels(1, 2)
        axes.set_xlabel(short("<script>\x01$a&b$"))
        picture = ElementTree.fromstring(as_svg(finish([axes], "name", "", pd.DataFrame()).figure))
    assert "<script>$a&b$" in picture.itertext()
