"""Run races, and print a Markdown table of the best times: `python -m benchmarks binned exact`."""

import argparse
import tempfile
from contextlib import nullcontext
from pathlib import Path

from benchmarks.races import RACES
from benchmarks.running import race, unpacked

COLUMNS = {"seconds": ".3f", "megabytes": ",.0f", "queries": ",.0f", "leaves": ",", "score": ".4f"}
BASELINE_COLUMNS = ["baseline seconds", "ratio to baseline", "same trees"]


def plot(entries, results, path):
    from matplotlib.figure import Figure

    axes = Figure(figsize=(6, 3.6), layout="constrained").subplots()
    for contender, label in (("ours", "sqltree"), ("lightgbm", "LightGBM")):
        pairs = [(e, result) for e, result in zip(entries, results, strict=True) if "failed" not in result]
        points = [(e.table["rows"], result["seconds"]) for e, result in pairs if e.contender == contender]
        if points:
            axes.loglog(*zip(*points, strict=True), marker="o", label=label)
    axes.set(xlabel="rows, of 20 features", ylabel="seconds, from file to a tree of depth 8")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.grid(alpha=0.3)
    axes.legend()
    axes.figure.savefig(path, metadata={"Date": None})


def cell(result, figure):
    if figure == "seconds" and "failed" in result:
        return f"failed: {result['failed']}"
    return format(result[figure], COLUMNS[figure]) if result.get(figure) else ""


def ratio(first, second, figure):
    return f"{first[figure] / second[figure]:.2f}" if figure in first and figure in second else ""


def against_baseline(result):
    if not (baseline := result["baseline"]):
        return [""] * len(BASELINE_COLUMNS)
    same = ""
    if "model" in result and "model" in baseline:
        same = "yes" if result["model"] == baseline["model"] else "NO"
    return [cell(baseline, "seconds"), ratio(result, baseline, "seconds"), same]


def print_row(cells):
    print("|", " | ".join(cells), "|", flush=True)


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("races", nargs="*", help=f"all, unless some are named: {', '.join(RACES)}")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--baseline", metavar="COMMIT", help="also run each sqltree entry on this commit")
    parser.add_argument("--no-peers", action="store_true", help="leave out LightGBM and scikit-learn")
    parser.add_argument(
        "--tables",
        type=Path,
        metavar="FOLDER",
        default=Path(tempfile.gettempdir(), "sqltree-benchmarks"),
        help="where generated tables are kept between runs (default: %(default)s)",
    )
    parser.add_argument("--plot", type=Path, help="an .svg file for the race `rows`")
    arguments = parser.parse_args()
    if unknown := set(arguments.races) - set(RACES):
        parser.error(f"there is no race {unknown.pop()!r}")
    return arguments


def run_race(name, arguments, baseline):
    entries = [entry for entry in RACES[name] if not (arguments.no_peers and entry.is_peer)]
    results = race(entries, arguments.tables, arguments.repeats, baseline)
    rival = results[1] if RACES[name][1] in entries else {}
    for entry, result in zip(entries, results, strict=True):
        cells = [cell(result, figure) for figure in COLUMNS]
        ratios = [ratio(result, rival, figure) for figure in ("seconds", "megabytes")]
        print_row([name, entry.label, *cells, *ratios, *(against_baseline(result) if baseline else [])])
        rival = {}
    if name == "rows" and arguments.plot:
        plot(entries, results, arguments.plot)


def main():
    arguments = parse_arguments()
    arguments.tables.mkdir(parents=True, exist_ok=True)
    with unpacked(arguments.baseline) if arguments.baseline else nullcontext() as baseline:
        headings = ["race", "entry", *COLUMNS, "time ratio", "memory ratio"]
        headings += BASELINE_COLUMNS if baseline else []
        print_row(headings)
        print_row(["---"] * len(headings))
        for name in arguments.races or RACES:
            run_race(name, arguments, baseline)


if __name__ == "__main__":
    main()
