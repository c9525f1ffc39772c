"""Run races, and print a Markdown table of the best times: `python -m benchmarks binned exact`."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.races import RACES
from benchmarks.running import race

COLUMNS = {"seconds": ".2f", "megabytes": ",.0f", "queries": ",.0f", "leaves": ",", "score": ".4f"}


def plot(entries, results, path):
    from matplotlib.figure import Figure

    axes = Figure(figsize=(6, 3.6), layout="constrained").subplots()
    for contender, label in (("ours", "sqltree"), ("lightgbm", "LightGBM")):
        pairs = zip(entries, results, strict=True)
        points = [(e.table["rows"], result["seconds"]) for e, result in pairs if e.contender == contender]
        axes.loglog(*zip(*points, strict=True), marker="o", label=label)
    axes.set(xlabel="rows, of 20 features", ylabel="seconds, from file to a tree of depth 8")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.grid(alpha=0.3)
    axes.legend()
    axes.figure.savefig(path, metadata={"Date": None})


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("races", nargs="*", help=f"all, unless some are named: {', '.join(RACES)}")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--tables", type=Path, default=Path(tempfile.gettempdir(), "sqltree-benchmarks"))
    parser.add_argument("--plot", type=Path, help="an .svg file for the race `rows`")
    arguments = parser.parse_args()
    if unknown := set(arguments.races) - set(RACES):
        parser.error(f"there is no race {unknown.pop()!r}")
    arguments.tables.mkdir(parents=True, exist_ok=True)
    print("| race | entry |", " | ".join(COLUMNS), "| time ratio | memory ratio |")
    print("| --- " * (len(COLUMNS) + 4) + "|")
    for name in arguments.races or RACES:
        results = race(RACES[name], arguments.tables, arguments.repeats)
        ratios = [f"{results[0][figure] / results[1][figure]:.2f}" for figure in ("seconds", "megabytes")]
        for entry, result in zip(RACES[name], results, strict=True):
            cells = [
                format(result[figure], spec) if result.get(figure) else "" for figure, spec in COLUMNS.items()
            ]
            print("|", " | ".join([name, entry.label, *cells, *ratios]), "|", flush=True)
            ratios = ["", ""]
        if name == "rows" and arguments.plot:
            plot(RACES[name], results, arguments.plot)


if __name__ == "__main__":
    main()
