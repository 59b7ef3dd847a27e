"""Plots as SVG to put inside a page. They load nothing and hold no script, and style.css gives them their looks."""

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import pygal
from markupsafe import Markup
from pygal.style import Style

# pygal's import hook for its maps has a form that Python has dropped, and breaks whatever walks the hooks.
sys.meta_path[:] = [hook for hook in sys.meta_path if not isinstance(hook, pygal.PluginImportFixer)]

#: Classes in style.css. A GUIDE is a dashed line to compare with, and a BAND is the outline of an area.
BLUE, ORANGE, RED, GREY, GUIDE, BAND = "blue", "orange", "red", "grey", "grey dashed", "blue band"
#: From these, pygal works out the room that text needs. They are those of style.css.
_TEXT_SIZES = Style(label_font_size=12, major_label_font_size=12, title_font_size=12)


class Series(NamedTuple):
    name: str
    colour: str
    #: (x, y), in any order but for a BAND. A point with no y is left out.
    points: Sequence[tuple[float, float | None]]
    joined: bool = True
    dotted: bool = False


class Bar(NamedTuple):
    label: str
    value: float
    colour: str = BLUE
    note: str = ""


def chart(
    x_title: str,
    y_title: str,
    series: Sequence[Series],
    *,
    x_labels: Mapping[float, str] | None = None,
    shares: bool = False,
    width: int = 350,
) -> Markup:
    """The y axis holds zero and, for `shares`, ends at 100%. Empty if there is nothing to draw.

    Text has its usual size at `width` pixels.
    """
    drawn = [(each, points) for each in series if (points := [(x, y) for x, y in each.points if y is not None])]
    if not drawn:
        return Markup()
    heights = [y for _, points in drawn for _, y in points]
    plot = pygal.XY(
        width=width,
        height=250,
        margin=6,
        margin_right=26,
        x_title=x_title,
        y_title=y_title,
        range=(0, 1) if shares else (min(0, *heights), 1.05 * max(0, *heights) or 1),
        max_scale=6,
        min_scale=3,
        show_legend=False,
        truncate_label=-1,
        value_formatter="{:.0%}".format if shares else _number,
        x_value_formatter=_number,
        js=[],
        css=[],
        style=_TEXT_SIZES,
    )
    if x_labels:
        plot.x_labels = [{"value": value, "label": label} for value, label in x_labels.items()]
    if shares:
        plot.y_labels = [0, 0.25, 0.5, 0.75, 1]
    for each, points in drawn:
        dots = each.dotted or not each.joined or len(points) == 1
        points = points if each.colour == BAND else sorted(points)
        plot.add(each.name, points, stroke=each.joined, show_dots=dots, dots_size=3.5)
    plot.add_xml_filter(partial(_for_page, [each for each, _ in drawn]))
    keys = Markup().join(Markup('<li class="{}">{}</li>').format(each.colour, each.name) for each, _ in drawn)
    svg = Markup(plot.render(is_unicode=True, disable_xml_declaration=True))
    return svg + Markup('<ul class="legend">{}</ul>').format(keys)


def bars(rows: Sequence[Bar], written: Callable[[float], str] = "{:.3f}".format) -> Markup:
    """Bars of each value's size, with labels that wrap as any text does. Empty if there are none."""
    longest = max((abs(row.value) for row in rows), default=0) or 1
    line = Markup(
        '<tr><th scope="row">{0.label} <small>{0.note}</small></th><td><svg class="bar {0.colour}" aria-hidden="true">'
        '<rect width="{1:.1%}" height="100%" rx="3"/></svg></td><td>{2}</td></tr>'
    )
    lines = Markup().join(line.format(row, abs(row.value) / longest, written(row.value)) for row in rows)
    return lines and Markup('<table class="bars">{}</table>').format(lines)


def _number(value: float) -> str:
    return f"{value:,.6g}"


def _for_page(series: Sequence[Series], svg: Any) -> Any:
    """Takes out pygal's script, styles, comments and tooltips, and gives each series its colour's class."""
    for parent in list(svg.iter()):
        for child in list(parent):
            if not isinstance(child.tag, str) or child.tag in ("defs", "desc", "title") or child.get("style"):
                parent.remove(child)
    for group in svg.iter("g"):
        if (classes := group.get("class", "")).startswith("series "):
            group.set("class", f"series {series[int(classes.rpartition('-')[2])].colour}")
    svg.attrib.pop("id")
    svg.set("role", "img")
    svg.set("aria-label", "A plot of: " + "; ".join(each.name for each in series))
    return svg
