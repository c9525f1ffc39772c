"""Running each contender in a process of its own."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module


def call(module, name, path, options):
    return getattr(import_module(f"benchmarks.{module}"), name)(path, **options)


def in_new_process(*arguments):
    """This process imports nothing large, since a child's peak memory starts at its parent's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(call, *arguments).result()


def table_path(table, folder):
    path = folder / f"{'-'.join(f'{key} {value}' for key, value in table.items()).replace('.', '_')}.parquet"
    if not path.with_suffix(".done").exists():
        options = {key: value for key, value in table.items() if key != "maker"}
        in_new_process("tables", table["maker"], str(path), options)
        path.with_suffix(".done").touch()
    return str(path)


def race(entries, folder, repeats):
    """Each entry's quickest run. The entries take turns."""
    paths = [table_path(entry.table, folder) for entry in entries]
    rounds = [
        [
            in_new_process("contenders", e.contender, path, e.options)
            for e, path in zip(entries, paths, strict=True)
        ]
        for _ in range(repeats)
    ]
    return [min(runs, key=lambda run: run["seconds"]) for runs in zip(*rounds, strict=True)]
