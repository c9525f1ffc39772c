"""From a training set to a model: grow, prune, and turn keys back into values."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from sqltree.algorithms import Algorithm
from sqltree.engines.local import Workspaces
from sqltree.errors import SourceChangedError
from sqltree.model import Model, PruningStep, Tree
from sqltree.model.soundness import check_model
from sqltree.training.grower import Report, grow
from sqltree.training.histograms.descent import Descent
from sqltree.training.histograms.refinement import Refiner
from sqltree.training.histograms.rows import StoredRows
from sqltree.training.histograms.stored import StoredSource
from sqltree.training.prepare.training_set import TrainingSet
from sqltree.training.pruning.complexity import prune_by_complexity
from sqltree.training.pruning.cost import prune_by_cost
from sqltree.training.pruning.holdout import recount, reduce_error, stop_early
from sqltree.training.pruning.losses import Loss, held_out_losses
from sqltree.training.pruning.pessimistic import collapse, prune_pessimistically
from sqltree.training.splits.finder import SplitFinder
from sqltree.training.splits.planning import plan_search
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
    objective, staged, features = data.form.objective, data.staged, data.encoding.features
    decoder = Decoder(spaces.data, data.encoding, algorithm)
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
    if not (algorithm.prune or needs_feature):  # nothing will start from the staged table again
        rows.scratch.adopt(staged.table)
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
    if algorithm.holds_out or (needs_feature and tree.nodes[0].rows < data.encoding.rows):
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
    spaces: Workspaces, algorithm: Algorithm, data: TrainingSet, rows: StoredRows, trees: int, report: Report
) -> list[Tree]:
    encoding, form, objective = data.encoding, data.form, data.form.objective
    descent = Descent(rows, objective, trees)
    search = plan_search(algorithm, encoding, form, descent[0], spaces.data.engine.tuning)
    refiner = None
    if encoding.refined:
        refiner = Refiner(spaces, search, rows.layout, encoding.refined, data.staged.table)
    has_few_bins = bool(encoding.binnings) or not search.ordered
    source = StoredSource(spaces, descent, trees, form, has_few_bins=has_few_bins, refiner=refiner)

    level_counts, surrogates = [len(each.levels) for each in encoding.features], None
    if algorithm.missing == "surrogate":
        surrogates = SurrogateFinder(
            spaces.local, source, algorithm, search, level_counts, data.lightest_weight
        )
    finder = SplitFinder(spaces.local, algorithm, search, level_counts, surrogates)
    names = [each.feature.name for each in encoding.features]
    return grow(
        source, finder, objective, StoppingRules.of(algorithm, objective, names, source.roots), report
    )
