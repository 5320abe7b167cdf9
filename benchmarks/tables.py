"""Saved figures as Markdown."""

from collections.abc import Callable

from figures import TITLES, ByEngine, Figures, advantage, threads_title


def table(header: list[str], rows: list[list[str]]) -> str:
    rule = ["---"] + ["---:"] * (len(header) - 1)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, rule, *rows])


def _three_digits(value: float) -> str:
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"


def markdown(figures: Figures) -> str:
    engines = ["castnn", *figures.peers]

    def cell(costs: ByEngine, unit: float, to_text: Callable[[float], str] = _three_digits) -> str:
        return " / ".join(to_text(costs[e] / unit) if e in costs else "-" for e in engines)

    speeds, others = [], []
    for name, model in figures.models.items():
        speeds.append([name])
        for count in figures.thread_counts():
            times = model.latency.get(count, {})
            ratio = advantage(times)
            speeds[-1] += [cell(times, 1e-3), f"{ratio:.2f}x" if ratio else "-"]
        sizes = [cell(costs, 1e6, "{:.1f}".format) for costs in (model.memory, model.deployed)]
        compiling = f"{model.compile_seconds:.1f} s, {model.compile_bytes / 1e6:.0f} MB"
        error = "-" if model.error is None else f"{model.error:.0e}"
        others.append([name, cell(model.first_result, 1e-3), *sizes, compiling, error])

    titles = [t for n in figures.thread_counts() for t in (f"{threads_title(n)}, ms", "Speed-up")]
    other_titles = ["First result, ms", "Peak memory, MB", "Deployed, MB", "Compile", "Error"]
    return "\n\n".join(
        [
            f"{figures.setup}. Cells read {' / '.join(TITLES[engine] for engine in engines)}.",
            table(["Model", *titles], speeds),
            table(["Model", *other_titles], others),
        ]
    )
