"""Draws the ratios that `python -m benchmarks --json FILE` saved, as one SVG.

python -m benchmarks.chart FILE... > chart.svg
"""

import argparse
import json
import math
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path
from typing import NamedTuple

_WIDTH, _ROW, _TOP = 860, 22, 64
_PEER_X, _LEFT, _RIGHT = 270, 450, 790

# It has its own background, since a page's theme need not be the one that an image is told of.
_STYLE = """
svg { font: 13px system-ui, sans-serif; --paper: #fff; --ink: #1f2328; --soft: #59636e; --rule: #d8dee4;
      --faster: #1f6fd0; --slower: #c4590b }
@media (prefers-color-scheme: dark) {
  svg { --paper: #0d1117; --ink: #e6edf3; --soft: #9ba5b0; --rule: #2b323b;
        --faster: #58a6ff; --slower: #f0954a }
}
text { fill: var(--ink); dominant-baseline: central }
.paper { fill: var(--paper) } .soft { fill: var(--soft) }
.faster { fill: var(--faster) } .slower { fill: var(--slower) }
.rule { stroke: var(--rule) } .even { stroke: var(--soft) }
"""


class Bar(NamedTuple):
    name: str
    peer: str
    doublings: float  # of our speed over the peer's


def bars_in(files: Sequence[Path]) -> Iterator[Bar]:
    """Of several results with one name, the last counts. Two sizes of one job are no contest."""
    results = {each["name"]: each for file in files for each in json.loads(file.read_text())["benchmarks"]}
    for name, result in results.items():
        for place, peer in enumerate(result["peers"] if result["same_inputs"] else []):
            yield Bar("" if place else name, peer["name"], -math.log2(peer["ratio"]))


def _text(x: float, y: float, text: str, anchor: str = "start", style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}" class="{style}">{escape(text)}</text>'


def draw(bars: Sequence[Bar]) -> Iterator[str]:
    least, most = min(-1, *(bar.doublings for bar in bars)), max(1, *(bar.doublings for bar in bars))
    height = _TOP + _ROW * len(bars) + 12

    def x(doublings: float) -> float:
        return _LEFT + (_RIGHT - _LEFT) * (doublings - least) / (most - least)

    yield f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" width="{_WIDTH}">'
    yield "<title>How many times faster or slower stratoflow is than each peer</title>"
    yield f"<style>{_STYLE}</style>"
    yield f'<rect class="paper" width="{_WIDTH}" height="{height}" rx="6"/>'
    yield _text(16, 46, "Work", style="soft") + _text(_PEER_X, 46, "Against", style="soft")
    yield _text(x(0) - 8, 22, "← slower", "end", "slower")
    yield _text(x(0) + 8, 22, "stratoflow is faster →", style="faster")
    for tick in range(math.ceil(least), math.floor(most) + 1):
        yield f'<path class="{"rule" if tick else "even"}" d="M{x(tick):.1f} {_TOP - 6}V{height - 10}"/>'
        yield _text(x(tick), 46, f"{2 ** abs(tick)}×", "middle", "soft")
    for row, bar in enumerate(bars):
        y, end, faster = _TOP + _ROW * row + _ROW // 2, x(bar.doublings), bar.doublings >= 0
        yield _text(16, y, bar.name) + _text(_PEER_X, y, bar.peer, style="soft")
        box = f'x="{min(end, x(0)):.1f}" y="{y - 7}" width="{abs(end - x(0)):.1f}" height="14"'
        yield f'<rect class="{"faster" if faster else "slower"}" {box}/>'
        figure = f"{2 ** abs(bar.doublings):.1f}×"
        yield _text(end + 5, y, figure) if faster else _text(end - 5, y, figure, "end")
    yield "</svg>"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chart", description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    print(*draw(list(bars_in(parser.parse_args().files))), sep="\n")


if __name__ == "__main__":
    main()
