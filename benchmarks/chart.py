"""The ratios as a picture."""

from statistics import geometric_mean

from matplotlib.figure import Figure


def draw(ratios: dict[str, list[float]], path: str) -> None:
    """A bar for each job's mean, and a dot for each of its inputs."""
    figure = Figure(figsize=(9, 1 + 0.24 * len(ratios)), layout="constrained")
    axes, rows, names = figure.subplots(), range(len(ratios)), list(ratios)
    means, values = list(map(geometric_mean, ratios.values())), [value for own in ratios.values() for value in own]
    axes.barh(
        rows, [mean - 1 for mean in means], left=1, color=["#8db4d8" if mean >= 1 else "#e07b28" for mean in means]
    )
    for row, (mean, own) in enumerate(zip(means, ratios.values(), strict=True)):
        axes.plot(own, [row] * len(own), ".", color="#1d3f5e", markersize=4)
        axes.text(max(*own, 1) * 1.1, row, f"{mean:.1f}", va="center", fontsize=9)
    axes.set(xscale="log", ylim=(len(ratios) - 0.4, -0.6), xlabel="speed, as a multiple of the fastest peer's")
    axes.set_yticks(rows, [name.replace("`", "") for name in names], fontsize=9)
    ticks = [0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000]
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set_xlim(min(*values, 1) * 0.8, max(values) * 1.8)
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
