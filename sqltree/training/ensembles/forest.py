"""A random forest: batches of trees, each batch grown in the same statements."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from sqltree import terms
from sqltree.algorithms import Algorithm
from sqltree.engines.local import Workspaces
from sqltree.errors import ParameterError, SourceChangedError
from sqltree.model import Model, Tree
from sqltree.model.estimates import with_estimates
from sqltree.queries.ensembles import resampling
from sqltree.sql.build import column, named
from sqltree.training.ensembles.merged_rows import MergedRows, prepare_ensemble, seeds
from sqltree.training.ensembles.size import check_size, expected_depth
from sqltree.training.grower import Report
from sqltree.training.growing import Growing
from sqltree.training.histograms.descent import Descent
from sqltree.training.histograms.rows import RoutedRows
from sqltree.training.histograms.stored_rows import StoredRows
from sqltree.training.prepare.steering import Steering
from sqltree.training.prepare.target import Target
from sqltree.training.splits.thresholds import Decoder
from sqltree.training.stopping import TreeRules

# A sample that draws no row is drawn again, up to this many times.
MAX_REDRAWS = 50


def train_forest(
    spaces: Workspaces,
    algorithm: Algorithm,
    target: Target,
    steering: Steering,
    blank: Model,
    report: Report,
    say: Callable[[str], None],
) -> Model:
    """Give `blank`, a model with no tree, its trees."""
    engine, wanted = spaces.data.engine, algorithm.n_estimators
    depth, batch = (
        expected_depth(algorithm, target.rows),
        _batch_size(spaces, algorithm, target.rows, steering),
    )
    a_batch = (
        5 * depth + 3
        if engine.stores_rows
        else _recounts(engine.tuning.max_nodes_a_statement, batch, depth, target.rows)
    )
    statements = math.ceil(wanted / batch) * a_batch
    say(f"Growing {wanted:,} trees, {batch:,} at a time, in up to about {statements:,} statements.")

    data, rows = prepare_ensemble(spaces, algorithm, target, steering)
    whole = Descent(rows.start(), data.form.objective)[0]
    if not (engine.stores_rows or target.weights) and whole.rows != target.rows:
        raise SourceChangedError
    share, growing = algorithm.sample_share(whole.rows), Growing(spaces, algorithm, data)
    trees, sample = list[Tree](), 0
    while len(trees) < wanted:
        samples = range(sample, sample := sample + min(batch, wanted - len(trees)))
        if sample > MAX_REDRAWS * wanted:
            raise ParameterError(f"{terms.parameter('max_samples')} draws no row. Raise it.")

        def on_level(
            done: int, _: int | None, __: str, before: int = len(trees), size: int = len(samples)
        ) -> None:
            report(before * depth + size * min(done, depth), wanted * depth, f"Growing {wanted:,} trees")

        source = growing.open(_resampled(rows, algorithm, samples, share), len(samples))
        rules = [TreeRules.of(algorithm, round(whole.rows), root) for root in source.roots]
        grown = growing.grow(source, growing.finder(source, [whole]), rules, samples, on_level)
        trees += [tree for tree in grown if tree.nodes[0].weight]
        check_size(trees or grown, wanted)
    report(0, None, "Finding the thresholds")
    decoded = Decoder(spaces.data, data.encoding, algorithm, is_sampled=True).trees(trees)
    return with_estimates(replace(blank, trees=tuple(decoded), combination="mean"))


def _batch_size(spaces: Workspaces, algorithm: Algorithm, rows: int, steering: Steering) -> int:
    """Give the number of trees whose histograms of one level stay within the engine's limit."""
    engine, features = spaces.data.engine, len(steering.profiles)
    if engine.stores_rows:
        values = rows * algorithm.drawn_features(features)
    else:  # every feature is counted, but no row is copied to here
        values = min(rows, 256 << min(algorithm.max_depth or 30, 30)) * features
    return min(max(engine.tuning.max_values_a_batch // values, 1), algorithm.n_estimators)


def _recounts(nodes_a_statement: int, trees: int, depth: int, rows: int) -> int:
    return sum(math.ceil(trees * min(2**level, rows) / nodes_a_statement) for level in range(depth + 1))


def _resampled(rows: MergedRows, algorithm: Algorithm, samples: Sequence[int], share: float) -> RoutedRows:
    layout = rows.layout
    trees = rows.space.engine.constants({"root": range(len(samples)), **seeds(algorithm, samples)})
    copies, kept = resampling.for_each(rows.relation, trees), rows.units
    if algorithm.bootstrap or share < 1:
        copies = resampling.with_draws(copies, rows.units, share, with_replacement=algorithm.bootstrap)
        kept = column("draws")
    amounts = resampling.scaled_amounts(layout.amounts, kept)
    values = [named(column("root"), "node"), column("target"), *amounts, *layout.features]
    routed = rows.routed(resampling.where_some(copies, values, kept), layout, len(samples))
    if isinstance(routed, StoredRows):
        routed.relation = routed.scratch.replace(routed.relation, "rows", "Draw each tree's rows.")
    return routed
