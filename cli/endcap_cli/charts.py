"""Line charts as SVG to put inside a page. They load nothing, and hold no script."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pygal
from markupsafe import Markup
from pygal.style import Style

BLUE, ORANGE, RED = "#2563eb", "#d97706", "#dc2626"


class Series(NamedTuple):
    name: str
    colour: str
    #: (x, y), in any order. A point with no y is left out.
    points: Sequence[tuple[float, float | None]]
    joined: bool = True


def chart(
    x_title: str,
    y_title: str,
    series: Sequence[Series],
    *,
    x_labels: Mapping[float, str] | None = None,
    width: int = 400,
) -> Markup:
    """The y axis starts at zero. Empty if there is nothing to draw. Text has its usual size at `width` pixels."""
    drawn = [(each, points) for each in series if (points := sorted(p for p in each.points if p[1] is not None))]
    if not drawn:
        return Markup()
    plot = pygal.XY(
        width=width,
        height=280,
        margin=8,
        margin_right=24,
        margin_bottom=14,
        x_title=x_title,
        y_title=y_title,
        range=(0, 1.05 * max(y or 0 for _, points in drawn for _, y in points) or 1),
        max_scale=6,
        min_scale=3,
        legend_at_bottom=True,
        legend_at_bottom_columns=len(drawn),
        legend_box_size=10,
        truncate_label=-1,
        truncate_legend=-1,
        value_formatter=_number,
        x_value_formatter=_number,
        js=[],
        style=_style([each.colour for each, _ in drawn]),
    )
    if x_labels:
        plot.x_labels = [{"value": value, "label": label} for value, label in x_labels.items()]
    for each, points in drawn:
        dots = not each.joined or len(points) == 1
        plot.add(each.name, points, stroke=each.joined, show_dots=dots, dots_size=4)
    plot.add_xml_filter(_without_scripts)
    return Markup(plot.render(is_unicode=True, disable_xml_declaration=True))


def _number(value: float) -> str:
    return f"{value:,.6g}"


def _style(colours: Sequence[str]) -> Style:
    return Style(
        background="transparent",
        plot_background="transparent",
        foreground="#475569",
        foreground_strong="#475569",
        foreground_subtle="#cbd5e1",
        guide_stroke_color="#e2e8f0",
        major_guide_stroke_color="#e2e8f0",
        guide_stroke_dasharray="none",
        major_guide_stroke_dasharray="none",
        font_family="system-ui, sans-serif",
        label_font_size=12,
        major_label_font_size=12,
        title_font_size=13,
        legend_font_size=13,
        opacity=1,
        stroke_opacity=1,
        stroke_width=2,
        stroke_width_hover=2,
        colors=colours,
    )


def _without_scripts(svg: Any) -> Any:
    for definitions in svg.iter("defs"):
        for script in definitions.findall("script"):
            definitions.remove(script)
    return svg
