"""Runs each contender in a process of its own, on this checkout and on a baseline commit."""

import multiprocessing
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).parents[1]


@contextmanager
def unpacked(commit):
    """Give a temporary folder that holds the package as it was at a commit."""
    with tempfile.TemporaryDirectory(prefix="sqltree-baseline-") as folder:
        archive = subprocess.run(["git", "archive", commit, "sqltree"], cwd=ROOT, capture_output=True)
        if archive.returncode:
            sys.exit(f"Cannot unpack {commit}: {archive.stderr.decode().strip()}")
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        yield Path(folder)


def make_table(maker, path, options):
    getattr(import_module("benchmarks.tables"), maker)(path, **options)


def contend(entry, path, root):
    """Run an entry with the sqltree that is in the folder `root`."""
    sys.path.insert(0, str(root))
    if not Path(import_module("sqltree").__file__).is_relative_to(root):
        raise RuntimeError(f"sqltree was not imported from {root}.")
    try:
        return getattr(import_module("benchmarks.contenders"), entry.contender)(path, **entry.options)
    except Exception as error:
        if isinstance(error, MemoryError) or "out of memory" in str(error).lower():
            return {"failed": "out of memory"}
        raise


def in_new_process(function, *arguments):
    """Call a function in a child. This process imports nothing large, since that counts as the child's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def table_path(table, folder):
    path = folder / f"{'-'.join(f'{key} {value}' for key, value in table.items()).replace('.', '_')}.parquet"
    if not path.with_suffix(".done").exists():
        options = {key: value for key, value in table.items() if key != "maker"}
        in_new_process(make_table, table["maker"], str(path), options)
        path.with_suffix(".done").touch()
    return str(path)


def race(entries, folder, repeats, baseline=None):
    """Give each entry's quickest run, with that on the `baseline` folder under the key "baseline".

    Entries and versions take turns. One that fails is not run again.
    """
    paths = [table_path(entry.table, folder) for entry in entries]
    runs = [{root: [] for root in (ROOT, None if entry.is_peer else baseline) if root} for entry in entries]
    for turn in range(repeats):
        for entry, path, by_root in zip(entries, paths, runs, strict=True):
            for root in reversed(by_root) if turn % 2 else by_root:
                if not any("failed" in run for run in by_root[root]):
                    by_root[root].append(_run(entry, path, root))
    best = [{root: _quickest(done) for root, done in by_root.items()} for by_root in runs]
    return [by_root[ROOT] | {"baseline": by_root.get(baseline)} for by_root in best]


def _run(entry, path, root):
    try:
        return in_new_process(contend, entry, path, root)
    except BrokenProcessPool:  # as when the system runs out of memory
        return {"failed": "killed"}


def _quickest(runs):
    return runs[-1] if "failed" in runs[-1] else min(runs, key=lambda run: run["seconds"])
