"""A plot that is shortened for the page is still an image."""

from urllib.parse import unquote
from xml.etree import ElementTree

from matplotlib.figure import Figure

from reports.plots import embedded


def test_a_plot_with_an_empty_series_is_well_formed():
    figure = Figure()
    figure.add_subplot().vlines([], [], [])
    svg = unquote(str(embedded(figure)).removeprefix("data:image/svg+xml,"))
    assert "<g/>" in svg
    assert ElementTree.fromstring(svg).tag.endswith("svg")
