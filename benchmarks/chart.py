"""Saved figures as one SVG chart: a row for each model, and a panel for each cost."""

import math
from dataclasses import dataclass
from html import escape

from figures import TITLES, ByEngine, Figures, advantage, threads_title

# The background is the page's own, so these are colours that show on white and on black.
INK, AHEAD, BEHIND = "#7b828c", "#2f81f7", "#e5691a"
STYLE = f"""
text {{ font: 12px system-ui, sans-serif; fill: {INK}; text-anchor: middle }}
.title {{ font-weight: 600 }} .start {{ text-anchor: start }} .end {{ text-anchor: end }}
.ahead {{ fill: {AHEAD} }} .behind {{ fill: {BEHIND} }} .stripe {{ fill: {INK}; opacity: .1 }}
line {{ stroke: {INK} }} .grid {{ opacity: .25 }}
.peer {{ fill: none; stroke: {INK}; stroke-width: 1.3 }}
"""
MARKS = {
    "onnxruntime": "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "openvino": "m-4.5 3.5h9l-4.5-8z",
}
NAMES_WIDTH, PLOT_WIDTH, LABEL_WIDTH, GAP, TOP, ROW = 140, 112, 46, 12, 96, 20
PANEL_WIDTH = LABEL_WIDTH + PLOT_WIDTH + GAP


@dataclass
class Panel:
    title: str
    note: str
    rows: list[ByEngine]


def _text(x: float, y: float, label: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y}" class="{style}">{escape(label)}</text>'


def _box(x: float, y: float, width: float, height: float, style: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" class="{style}"/>'


def _mark(x: float, y: float, peer: str) -> str:
    return f'<path d="M{x:.1f} {y}{MARKS[peer]}" class="peer"/>'


def _ratios(costs: ByEngine) -> ByEngine:
    return {peer: cost / costs["castnn"] for peer, cost in costs.items() if peer != "castnn"}


def _panel(panel: Panel, left: float, extent: list[float]) -> list[str]:
    """The axis is logarithmic, and spans `extent`."""
    low, high = math.log(min(extent) / 1.1), math.log(max(extent) * 1.1)
    bottom = TOP + ROW * len(panel.rows)

    def place(ratio: float) -> float:
        return left + LABEL_WIDTH + PLOT_WIDTH * (math.log(ratio) - low) / (high - low)

    middle = left + (LABEL_WIDTH + PLOT_WIDTH) / 2
    parts = [_text(middle, TOP - 24, panel.title, "title"), _text(middle, TOP - 9, panel.note)]
    base = next((b for b in (2, 4, 10) if (high - low) / math.log(b) <= 3.6), 100)
    for power in range(math.ceil(low / math.log(base)), math.floor(high / math.log(base)) + 1):
        x, style = place(base**power), "grid" if power else ""
        parts.append(f'<line x1="{x:.1f}" x2="{x:.1f}" y1="{TOP}" y2="{bottom}" class="{style}"/>')
        parts.append(_text(x, bottom + 15, f"{base**power:g}×"))
    for row, costs in enumerate(panel.rows):
        y = TOP + ROW * row + ROW // 2
        if ratio := advantage(costs):
            start, end = sorted([place(1), place(ratio)])
            style = "ahead" if ratio >= 1 else "behind"
            digits = 2 if ratio < 9.995 else 1 if ratio < 99.95 else 0
            parts.append(_box(start, y - 3, end - start, 6, style))
            parts.append(
                _text(left + LABEL_WIDTH - 7, y + 4, f"{ratio:.{digits}f}×", f"{style} end")
            )
            parts += [_mark(place(times), y, peer) for peer, times in _ratios(costs).items()]
    return parts


def _legend(peers: list[str]) -> list[str]:
    heading = (
        "Each peer's cost as a multiple of castnn's. The bar and the number show the better peer."
    )
    parts = [_text(4, 16, heading, "title start")]
    for x, style in [(4, "ahead"), (134, "behind")]:
        parts += [_box(x, 31, 18, 6, style), _text(x + 24, 38, f"castnn is {style}", "start")]
    for k, peer in enumerate(peers):
        parts += [_mark(276 + 124 * k, 34, peer), _text(286 + 124 * k, 38, TITLES[peer], "start")]
    return parts


def _extent(panels: list[Panel]) -> list[float]:
    return [1, 2, *(r for p in panels for costs in p.rows for r in _ratios(costs).values())]


def svg(figures: Figures) -> str:
    models = figures.models.values()
    latencies = [
        Panel("Latency", threads_title(count), [model.latency.get(count, {}) for model in models])
        for count in figures.thread_counts()
    ]
    panels = [
        *latencies,
        Panel("First result", "with loading", [model.first_result for model in models]),
        Panel("Peak memory", "resident", [model.memory for model in models]),
        Panel("Deployed size", "runtime and model", [model.deployed for model in models]),
    ]
    width, height = NAMES_WIDTH + PANEL_WIDTH * len(panels), TOP + ROW * len(models) + 46
    parts = [*_legend(figures.peers), _text(4, height - 8, f"{figures.setup}.", "start")]
    for row, name in enumerate(figures.models):
        if row % 2 == 0:
            parts.append(_box(0, TOP + ROW * row, width, ROW, "stripe"))
        parts.append(_text(4, TOP + ROW * row + 14, name, "start"))
    for k, panel in enumerate(panels):
        extent = _extent(latencies if k < len(latencies) else [panel])
        parts += _panel(panel, NAMES_WIDTH + PANEL_WIDTH * k, extent)
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} role="img">'
    title = "<title>Latency, first result, memory and size of castnn and its peers</title>"
    return "\n".join([start, title, f"<style>{STYLE}</style>", *parts, "</svg>\n"])
