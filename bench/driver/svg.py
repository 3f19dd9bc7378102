"""CPU per request as a bar chart. Cases differ a hundredfold, so each has its own scale."""

from html import escape

from .results import SUBJECT, Report
from .tables import number

PANEL_WIDTH = 430
LABEL_WIDTH = 120
BAR_WIDTH = 240
LINE = 18
MARGIN = 16


def draw(report: Report) -> str:
    costs = {
        case.name: {proxy: m["cpu_us"] for proxy, m in case.medians().items() if "cpu_us" in m}
        for case in report.cases
    }
    panels = [_panel(name, bars) for name, bars in costs.items() if bars]
    panel_height = LINE * (2 + max(map(len, costs.values())))
    rows = (len(panels) + 1) // 2
    top = MARGIN + 3 * LINE
    width, height = 2 * PANEL_WIDTH + MARGIN, top + rows * panel_height
    title = "Proxy CPU per request, in microseconds (shorter is better)"
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
            ' font-family="sans-serif" font-size="12" fill="#1f2328">',
            '<rect width="100%" height="100%" fill="white"/>',
            f'<text x="{MARGIN}" y="{MARGIN + LINE // 2}" font-size="16">{title}</text>',
            *(
                f'<g transform="translate({MARGIN + index // rows * PANEL_WIDTH}'
                f' {top + index % rows * panel_height})">{panel}</g>'
                for index, panel in enumerate(panels)
            ),
            "</svg>\n",
        ]
    )


def _panel(name: str, bars: dict[str, float]) -> str:
    parts = [f'<text font-weight="bold">{escape(name)}</text>']
    for line, (proxy, cost) in enumerate(bars.items(), start=1):
        y = line * LINE
        length = round(BAR_WIDTH * cost / max(bars.values()))
        colour = "#0969da" if proxy == SUBJECT else "#afb8c1"
        parts += [
            f'<text y="{y}">{escape(proxy)}</text>',
            f'<rect x="{LABEL_WIDTH}" y="{y - 11}" width="{length}" height="14" fill="{colour}"/>',
            f'<text x="{LABEL_WIDTH + length + 6}" y="{y}">{number(cost)}</text>',
        ]
    return "".join(parts)
