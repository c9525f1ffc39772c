"""From a training set to a model: grow, prune, and turn keys back into values."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from sqltree import terms
from sqltree.algorithms import Algorithm
from sqltree.engines.local import Workspaces
from sqltree.errors import ParameterError, SourceChangedError
from sqltree.model import Model, PruningStep, Tree
from sqltree.model.soundness import check_model
from sqltree.queries.search.plan import Search
from sqltree.training.grower import Report, grow
from sqltree.training.histograms.figures import recount, recount_at_leaves
from sqltree.training.histograms.recounted import RecountedSource
from sqltree.training.histograms.recounted_rows import RecountedRows
from sqltree.training.histograms.refinement import Refiner
from sqltree.training.histograms.rows import RoutedRows
from sqltree.training.histograms.source import HistogramSource
from sqltree.training.histograms.stored import StoredSource
from sqltree.training.histograms.stored_rows import StagedTable, StoredRows
from sqltree.training.prepare.training_set import TrainingSet
from sqltree.training.pruning.complexity import prune_by_complexity
from sqltree.training.pruning.cost import prune_by_cost
from sqltree.training.pruning.holdout import reduce_error, stop_early
from sqltree.training.pruning.losses import Loss, held_out_losses
from sqltree.training.pruning.pessimistic import collapse, prune_pessimistically
from sqltree.training.splits.finder import SplitFinder
from sqltree.training.splits.planning import plan_search, with_root
from sqltree.training.splits.surrogates import SurrogateFinder
from sqltree.training.splits.thresholds import Decoder
from sqltree.training.stopping import StoppingRules

# Gives a loss for each of a model's nodes, on a table of the user's.
Validator = Callable[[Model], Sequence[Loss]]


def train(
    spaces: Workspaces,
    algorithm: Algorithm,
    data: TrainingSet,
    blank: Model,
    validator: Validator | None,
    report: Report,
) -> Model:
    """Give `blank`, a model with no tree, its tree."""
    objective, staged, features = data.form.objective, data.rows, data.encoding.features
    decoder = Decoder(spaces.data, data.encoding, algorithm, is_sampled=bool(data.unsampled))
    # rpart does not grow on a row that lacks every feature.
    may_lack_all = all(each.has_gaps for each in features) and any(each.known for each in features)
    needs_feature = algorithm.missing == "surrogate" and may_lack_all

    def losses(trees: Sequence[Tree]) -> list[list[Loss]]:
        """Try each tree on the fold that it did not see."""
        rows = staged.start(range(1, len(trees) + 1), held_out=True, needs_feature=needs_feature)
        return held_out_losses(rows, objective, trees)

    # The fold that each tree does not see. No row is in fold 0.
    hidden = range(data.folds + 1) if data.folds else [1] * algorithm.holds_out
    rows = staged.start(hidden, needs_feature=needs_feature)
    if (
        isinstance(rows, StoredRows)
        and isinstance(staged, StagedTable)
        and not (algorithm.prune or needs_feature)
    ):
        rows.scratch.adopt(staged.table)  # nothing will start from it again
    tree, *fold_trees = _grow(spaces, algorithm, data, rows, len(hidden) or 1, report)

    report(0, None, "Pruning")
    if algorithm.collapses:
        tree = collapse(tree)
    table: Sequence[PruningStep] = ()
    if algorithm.cp is not None or fold_trees:
        tree, table = prune_by_complexity(
            algorithm, tree, fold_trees, losses(fold_trees) if fold_trees else []
        )
    if algorithm.prune == "pessimistic":
        tree = prune_pessimistically(tree, algorithm, objective, staged.start)
    elif algorithm.validates:
        found = validator(replace(blank, trees=(decoder.tree(tree),))) if validator else losses([tree])[0]
        tree = (reduce_error if algorithm.prune == "reduced_error" else stop_early)(tree, found)
    if data.unsampled:
        all_rows, unsampled_objective = data.unsampled
        tree = recount_at_leaves(tree, all_rows.start(), unsampled_objective)
    elif algorithm.holds_out or (needs_feature and tree.nodes[0].rows < data.encoding.rows):
        tree = recount(tree, staged.start(), objective)
    if algorithm.ccp_alpha:
        tree = prune_by_cost(tree, algorithm.ccp_alpha)

    model = replace(blank, trees=(decoder.tree(tree),), pruning=tuple(table))
    try:
        check_model(model)
    except ValueError as fault:
        raise SourceChangedError from fault
    return model


def _grow(
    spaces: Workspaces, algorithm: Algorithm, data: TrainingSet, rows: RoutedRows, trees: int, report: Report
) -> list[Tree]:
    encoding, objective = data.encoding, data.form.objective
    search = plan_search(algorithm, encoding, data.form, data.size, spaces.data.engine.tuning)
    source = open_source(spaces, data, rows, trees, search)
    if not source.roots[0].stored_rows and data.unsampled:
        raise ParameterError(f"{terms.parameter('max_samples')} draws no row. Raise it.")
    # Staging has checked its rows. A source that is read where it is may have changed since its profile.
    is_everything = not (data.unsampled or algorithm.holds_out or algorithm.missing == "surrogate")
    if is_everything and source.roots[0].rows != encoding.rows:
        raise SourceChangedError
    search = with_root(search, encoding, source.roots[0])

    level_counts, surrogates = [len(each.levels) for each in encoding.features], None
    if algorithm.missing == "surrogate":
        surrogates = SurrogateFinder(
            spaces.local, source, algorithm, search, level_counts, data.lightest_weight
        )
    finder = SplitFinder(spaces.local, algorithm, search, level_counts, surrogates)
    names = [each.feature.name for each in encoding.features]
    rules = StoppingRules.of(algorithm, objective, names, data.size, source.roots)
    return grow(source, finder, objective, rules, report)


def open_source(
    spaces: Workspaces, data: TrainingSet, rows: RoutedRows, trees: int, search: Search
) -> HistogramSource:
    """Open the kind of histogram source that goes with these rows."""
    if isinstance(rows, RecountedRows):
        return RecountedSource(spaces, rows, trees, search.form)
    assert isinstance(rows, StoredRows) and isinstance(data.rows, StagedTable)
    refined = data.encoding.refined
    refiner = Refiner(spaces.data, search, rows.layout, refined, data.rows.table) if refined else None
    has_few_bins = bool(data.encoding.binnings) or not search.ordered
    return StoredSource(spaces, rows, trees, search.form, has_few_bins=has_few_bins, refiner=refiner)
