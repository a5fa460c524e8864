"""Fitting a figure's panels around their labels. matplotlib's own layouts take three times as long as the drawing."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.ticker import AutoLocator
from matplotlib.transforms import offset_copy

POINTS = 72  # To an inch. All lengths here are in points.
GAP, LINE, LEAST_SIDE, KEY_WIDTH = 5, 13, 40, 9
TICK_SPACING = 45, 30  # Across and up.


def lay_out(panels: Sequence[Any]) -> None:
    """Panels get equal sizes. A figure grows if its labels leave them too little."""
    figure, ruler = panels[0].figure, RendererSVG(1, 1, io.StringIO())
    down, across = panels[0].get_gridspec().get_geometry()
    size, margins = figure.get_size_inches() * POINTS, np.zeros((down * across, 4))
    for number, panel in enumerate(panels):
        margins[number] = _margins(panel, size / [across, down], ruler)
        for key in panel.child_axes:
            margins[number, 2] += GAP + KEY_WIDTH + _margins(key, size / [across, down], ruler)[2]
    margins = margins.reshape(down, across, 4) + GAP
    (lefts, rights), (bottoms, tops) = margins[:, :, ::2].max(axis=0).T, margins[:, :, 1::2].max(axis=1).T
    tops[0] += sum(legend.get_window_extent(ruler).height + GAP for legend in figure.legends)
    taken = np.array([(lefts + rights).sum(), (bottoms + tops).sum()])
    width, height = np.maximum((size - taken) / [across, down], LEAST_SIDE)
    size = taken + np.array([across * width, down * height])
    figure.set_size_inches(size / POINTS)
    starts, ends = np.cumsum(lefts + width + rights) - rights - width, np.cumsum(tops + height + bottoms) - bottoms
    for number, panel in enumerate(panels):
        panel.set_position(
            [starts[number % across], size[1] - ends[number // across], width, height] / np.tile(size, 2)
        )
        for key in panel.child_axes:
            box = panel.get_position().transformed(figure.transFigure)
            key.set_axes_locator(None)
            key.set_position([box.x1 + GAP, box.y0, KEY_WIDTH, box.height] / np.tile(size, 2))


def _margins(panel: Any, cell: np.ndarray, ruler: Any) -> np.ndarray:
    """Left, bottom, right and top. It also places the axes' labels, and settles the number of ticks."""
    inner, margins = panel.bbox.extents, np.zeros(4)
    for number, axis in enumerate((panel.xaxis, panel.yaxis)):
        if type(axis.get_major_locator()) is AutoLocator:
            axis.get_major_locator().set_params(nbins=int(np.clip(0.8 * cell[number] / TICK_SPACING[number], 3, 6)))
        axis.set_label_coords(0, 0)
        axis.label.set_visible(False)
        ticks = axis.get_tightbbox(ruler)
        reach = ((ticks.extents - inner) * [-1, -1, 1, 1]).clip(0) if ticks else np.zeros(4)
        if axis.label.get_text():
            side, place, sign = (1, (0.5, 0), (0, -1)) if number == 0 else (0, (0, 0.5), (-1, 0))
            if axis.get_label_position() == "right":
                side, place, sign = 2, (1, 0.5), (1, 0)
            x, y = np.multiply(sign, reach[side] + 3)
            axis.set_label_coords(*place, offset_copy(panel.transAxes, panel.figure, x, y, units="points"))
            axis.label.set_visible(True)
            reach[side] += LINE
        margins = np.maximum(margins, reach)
    margins[3] += LINE * len(panel.get_title().splitlines()) + 3 * bool(panel.get_title())
    return margins
