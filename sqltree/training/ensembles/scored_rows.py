"""Boosting's scratch table: the training rows with their scores so far."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from sqltree import terms
from sqltree.algorithms import Algorithm
from sqltree.engines.base import Workspace
from sqltree.engines.scratch import Scratch
from sqltree.errors import EngineError, ParameterError
from sqltree.model import CurvePoint, Tree
from sqltree.objectives.fixed_point import FixedPoint, largest_unit
from sqltree.objectives.losses import Loss
from sqltree.objectives.newton import Newton
from sqltree.objectives.objective import Objective
from sqltree.queries.ensembles import gradients, resampling
from sqltree.sql.build import Expr, Relation, column, columns, double, integer, named, query, select, sql
from sqltree.training.ensembles.merged_rows import MergedRows, seeds
from sqltree.training.histograms.descent import Descent
from sqltree.training.histograms.rows import RoutedRows

_AMOUNTS = ("weight", "row_count")


def check_can_boost(space: Workspace) -> None:
    """Refuse an engine or a role that cannot keep each row's score in a temporary table."""
    reason = f"sqltree only reads in {space.engine.dialect.name}"
    if space.engine.has_temporary_tables:
        try:
            return space.drop(
                space.store(query("SELECT 1 AS one"), "probe", "See whether a table can be made.")
            )
        except EngineError as error:
            reason = f"it cannot make one here ({error})"
    raise ParameterError(
        f"Boosting keeps each row's score in a temporary table, and {reason}. Use {terms.learner('forest')}, "
        "which needs only SELECT, or copy the rows to Parquet or DuckDB and boost there."
    )


class ScoredRows:
    def __init__(self, rows: MergedRows, algorithm: Algorithm, objective: Objective, loss: Loss) -> None:
        """`objective` adds up the targets as they are, for the base scores."""
        self._rows = rows
        self._algorithm = algorithm
        self._loss = loss
        self._space = rows.space
        self._layout = replace(rows.layout, amounts=_AMOUNTS)
        self._scores, self._gradients = Scratch(rows.space), Scratch(rows.space)

        parts = self._scores.replace(
            rows.with_source(self._parted()), "parts", "Mark the rows that are held out."
        )
        training = select(parts, sql("0 AS node"), *self._layout.carried).where(
            sql("is_held_out = 0"), copy=False
        )
        totals = Descent(rows.routed(training, rows.layout, 1), objective)[0]
        self.root = objective.node(totals)
        if not self.root.weight:
            raise ParameterError(
                f"{terms.parameter('validation_fraction')} leaves no row to train on. Lower it."
            )
        self.base_scores = loss.base_scores(self.root)
        scores = [
            named(sql("CAST(:x AS DOUBLE)", x=double(x)), f"score{k}") for k, x in enumerate(self.base_scores)
        ]
        self._table = self._scores.replace(
            select(parts, exp.Star(), *scores), "scored", "Give each row the base score."
        )

        given = objective.fixed_point
        self._weight_unit = given.unit
        gradient_unit, hessian_unit, self._loss_unit = (
            largest_unit(given.total_weight / 4 * x) for x in loss.bounds
        )
        # Where no rows were merged, counting them is quicker than summing a column of ones.
        amounts = ("weight",) if totals.rows == totals.stored_rows else _AMOUNTS
        self._gradient_layout = replace(self._layout, amounts=amounts)
        fixed_point = FixedPoint(given.rows, given.total_weight, True, hessian_unit, 1.0, amounts)
        self.newton = Newton(fixed_point, gradient_unit, algorithm.l2_regularization)

    def start(self, round_: int) -> RoutedRows:
        """Put the rows, with their gradients, in the root of each of this round's trees."""
        scores, share = len(self.base_scores), self._algorithm.sample_share(self.root.rows)
        rows: Relation = self._table
        layout = self._gradient_layout
        kept = column("row_count") if "row_count" in layout.amounts else integer(1)
        if share < 1:
            rows, kept = self._drawn(rows, kept, round_ + 1, share), column("draws")
        if scores > 1:
            rows = resampling.for_each(rows, self._space.engine.constants({"root": range(scores)}))
        else:
            rows = select(rows, exp.Star(), sql("0 AS root"))
        units = (
            self.newton.gradient_unit / self._weight_unit,
            self.newton.fixed_point.unit / self._weight_unit,
        )
        wanted = gradients.gradients(rows, layout, self._loss, kept, units, self._space.engine.dialect)
        table = self._gradients.replace(wanted, "gradients", "Work out each row's gradient and hessian.")
        return self._rows.routed(table, layout, scores)

    def add(self, trees: Sequence[Tree]) -> None:
        """Add a round's trees, one to each score."""
        self._gradients.clear()
        layout, purpose = self._layout, "Add each row's step to its score."
        if layout.is_all_packed:  # so in DuckDB, where an UPDATE writes only its own columns
            self._space.update(self._table, gradients.stepped_scores(layout, trees), purpose)
        else:
            rows = gradients.with_steps_added(self._table, layout, trees, self._space.engine.dialect)
            self._table = self._scores.replace(rows, "scored", purpose)

    def mean_loss(self) -> CurvePoint:
        wanted = gradients.loss_sums(self._table, self._loss, self._loss_unit / self._weight_unit)
        found = self._space.fetch(wanted, "Add up the loss.")
        return CurvePoint(
            *(float(loss) / self._loss_unit / (float(weight) / self._weight_unit) for loss, weight in found)
        )

    def close(self) -> None:
        self._gradients.clear()
        self._scores.clear()

    def _parted(self) -> exp.Query:
        """Give the rows with `is_held_out`. A merged row may be on both sides."""
        rows, units, constants = self._rows.relation, self._rows.units, self._space.engine.constants
        kept: Expr = units
        if self._algorithm.n_iter_no_change:
            rows = self._drawn(rows, units, 0, self._algorithm.validation_fraction)
            kept = sql("CASE WHEN is_held_out = 1 THEN draws ELSE :units - draws END", units=units)
        rows = resampling.for_each(
            rows, constants({"is_held_out": range(1 + bool(self._algorithm.n_iter_no_change))})
        )
        amounts = resampling.scaled_amounts(self._rows.layout.amounts, kept)
        amounts += [sql("CAST(:kept AS DOUBLE) AS row_count", kept=kept)] * (len(amounts) == 1)
        values = [column("target"), *amounts, *self._layout.features, *columns("hashed", "is_held_out")]
        return resampling.where_some(rows, values, kept)

    def _drawn(self, rows: Relation, units: Expr, sample: int, share: float) -> exp.Query:
        seed = [named(double(values[0]), name) for name, values in seeds(self._algorithm, [sample]).items()]
        return resampling.with_draws(select(rows, exp.Star(), *seed), units, share, with_replacement=False)
