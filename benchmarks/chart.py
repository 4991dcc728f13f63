"""The ratios as a picture."""

from matplotlib.figure import Figure


def draw(ratios: list[tuple[str, float]], path: str) -> None:
    """Each ratio comes with its job's name."""
    figure = Figure(figsize=(9, 1 + 0.22 * len(ratios)), layout="constrained")
    axes, rows = figure.subplots(), range(len(ratios))
    names, values = zip(*ratios, strict=True)
    axes.barh(rows, [value - 1 for value in values], left=1, color=["#4a83b8" if v >= 1 else "#e07b28" for v in values])
    for row, value in enumerate(values):
        axes.text(max(value, 1) * 1.07, row, f"{value:.1f}", va="center", fontsize=9)
    axes.set(xscale="log", ylim=(len(ratios) - 0.4, -0.6), xlabel="speed, as a multiple of the fastest peer's")
    axes.set_yticks(rows, [name.replace("`", "") for name in names], fontsize=9)
    ticks = [0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000]
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set_xlim(min(*values, 1) * 0.8, max(values) * 1.8)
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
