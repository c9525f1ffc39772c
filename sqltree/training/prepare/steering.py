"""Applying a modeller's constraints to the profiled features: orders, signs, first splits and segments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqltree import terms
from sqltree.algorithms import Algorithm
from sqltree.errors import ColumnError, DataError, LimitError, ParameterError, suggest
from sqltree.limits import MAX_SEGMENTS
from sqltree.model import Groups, Test, Threshold, Value
from sqltree.model.columns import as_kind
from sqltree.queries.prepare.keys import FeatureProfile


@dataclass(frozen=True)
class Steering:
    """The features to train on: the model's own, and then one for each cut that the user gave."""

    profiles: Sequence[FeatureProfile]
    forced: Sequence[int] = ()  # the feature of each of the first levels
    segment_feature: int | None = None

    @property
    def segments(self) -> int:
        if self.segment_feature is None:
            return 1
        profile = self.profiles[self.segment_feature]
        return len(profile.levels) + profile.has_gaps


def steer(
    algorithm: Algorithm, profiles: Sequence[FeatureProfile], orders: Mapping[str, Sequence[Any]], sign: int
) -> Steering:
    """Apply the constraints, whose columns are named exactly. A `sign` of -1 reverses the monotone ones."""
    position = {profile.feature.name: index for index, profile in enumerate(profiles)}
    profiles = [
        _in_order(x, orders[x.feature.name])
        if x.feature.name in orders.keys() - {algorithm.segment_by}
        else x
        for x in profiles
    ]
    for name, own in (algorithm.monotonic_cst or {}).items():
        if own and name in position:
            profiles[position[name]] = _monotone(profiles[position[name]], int(own) * sign)
    forced = []
    for split in algorithm.first_splits or ():
        if isinstance(split, str):
            forced.append(position[split])
        else:
            forced.append(len(profiles))
            profiles.append(_standing_for_cut(profiles[position[split[0]]], position[split[0]], split[1]))
    steering = Steering(profiles, forced, position.get(algorithm.segment_by or ""))
    if steering.segments > MAX_SEGMENTS:
        raise LimitError(
            f"{algorithm.segment_by!r} has {steering.segments:,} levels, and the limit of "
            f"{terms.parameter('segment_by')} is {MAX_SEGMENTS}. Group them."
        )
    return steering


def _in_order(profile: FeatureProfile, order: Sequence[Any]) -> FeatureProfile:
    name, levels = profile.feature.name, [_value(profile, level, "ordinal_features") for level in order]
    if len(set(levels)) < len(levels):
        raise ParameterError(f"{terms.parameter('ordinal_features')} lists a level of {name!r} twice.")
    if unlisted := sorted(set(profile.levels) - set(levels)):
        raise DataError(
            f"{name!r} has the level {unlisted[0]!r}, which {terms.parameter('ordinal_features')} does not "
            "list. Give every level its place."
        )
    return replace(profile, levels=tuple(levels), high=float(len(levels)), is_ordinal=True)


def _monotone(profile: FeatureProfile, sign: int) -> FeatureProfile:
    if profile.feature.kind == "boolean" and not profile.is_ordinal:
        profile = _in_order(profile, [False, True])
    if profile.is_nominal:
        raise ColumnError(
            f"{terms.parameter('monotonic_cst')} names {profile.feature.name!r}, whose levels have no order. "
            f"Give them one with {terms.parameter('ordinal_features')}."
        )
    return replace(profile, sign=sign)


def _standing_for_cut(profile: FeatureProfile, index: int, cut: Any) -> FeatureProfile:
    """Make a feature of two levels for a given cut, so that it is exact whatever the bins."""
    test: Test
    if profile.feature.categorical:
        first = [_level(profile, level) for level in (cut if isinstance(cut, list) else [cut])]
        if profile.is_ordinal and not isinstance(cut, list):
            first = list(profile.levels[: profile.levels.index(first[0]) + 1])
        if profile.is_ordinal and set(first) != set(profile.levels[: len(set(first))]):
            raise ParameterError(
                f"{terms.parameter('first_splits')} parts {profile.feature.name!r} against its order. "
                "Give the last level of the lower side."
            )
        sides = (tuple(x for x in profile.levels if (x in first) == is_first) for is_first in (True, False))
        test = Groups(index, tuple(sides))
    else:
        test = Threshold(index, _value(profile, cut, "first_splits", is_threshold=True))
    return replace(
        profile,
        feature=replace(profile.feature, categorical=True),
        low=1.0,
        high=2.0,
        ranked=False,
        levels=(False, True),
        is_ordinal=True,
        given_cut=test,
    )


def _level(profile: FeatureProfile, given: Any) -> Value:
    level = _value(profile, given, "first_splits")
    if level not in profile.levels:
        remedy = suggest(level, map(str, profile.levels))
        raise ParameterError(f"{profile.feature.name!r} has no level {given!r} to split on first. {remedy}")
    return level


def _value(profile: FeatureProfile, given: Any, parameter: str, *, is_threshold: bool = False) -> Value:
    kind = profile.feature.kind
    value = as_kind(given, kind)
    if value is None and is_threshold and kind == "integer":
        value = as_kind(given, "float")
    if value is None:
        raise ParameterError(
            f"{terms.parameter(parameter)} gives {given!r} for {profile.feature.name!r}, "
            f"which holds {kind} values."
        )
    return value
