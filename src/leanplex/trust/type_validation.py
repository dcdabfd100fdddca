"""Cross-validate the calling of cell types from one panel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from leanplex.cells.ranks import standardise
from leanplex.cells.sample import Array, Cells, positions_of
from leanplex.cells.scaling import Scale
from leanplex.errors import InputError
from leanplex.evaluation.gates import Gates
from leanplex.evaluation.grades import FEWEST_PATIENTS, Allowance, promised_shares
from leanplex.evaluation.splits import FOLDS, Units
from leanplex.evaluation.type_scores import confusion, mostly_typed, promised_types
from leanplex.imputation.base import HIDDEN_SHARE
from leanplex.threads import in_parallel
from leanplex.trust.calibration import fit_logistic
from leanplex.trust.cell_types import TypeCaller, expected_counts, in_whole_cells, logits_of
from leanplex.trust.planning import worth_of
from leanplex.trust.positives import SIMULATED_SLIDES
from leanplex.trust.reliance import Reliance
from leanplex.trust.shares import Evidence, Shares
from leanplex.trust.type_network import Hide, Labelled, TypeNetworks, stains_for_types

HELD_OUT_CELLS = 200_000
EXCERPT_CELLS = 20_000
NONE = np.array(False)
BALANCING_STEPS, MOST_FAVOUR = 15, 8


@dataclass(frozen=True, eq=False)
class TypedPilot:
    """The samples that have cell types, in their own units. The rest is for all markers."""

    names: list[str]
    units: Units
    gates: Gates
    scale: Scale
    allowance: Allowance
    seed: int

    @classmethod
    def of(
        cls, pilot: Sequence[Cells], names: list[str], gates: Gates, confidence: float, seed: int
    ) -> Self:
        def typed(samples: Sequence[Cells]) -> list[Cells]:
            return [cells for cells in samples if (np.asarray(cells.types) >= 0).any()]

        units = Units.of(typed(pilot))
        units = replace(units, groups=list(filter(None, map(typed, units.groups))))
        if len(units.groups) < 2:
            raise InputError(
                f"All cells with a type lie in one part of {units.samples[0].sample}, so none can "
                "be held out for grading. Give --cell-types for cells from all over the pilot."
            )
        allowance = Allowance(gates.have_gain & units.one_slide, confidence)
        return cls(names, units, gates, Scale.fit(pilot), allowance, seed)

    @property
    def markers(self) -> Sequence[str]:
        return self.units.samples[0].markers

    @property
    def partly_typed(self) -> list[str]:
        """The samples whose cells with a type may not be like the others."""
        return list(
            dict.fromkeys(c.sample for c in self.units.samples if not mostly_typed(c.types))
        )

    def networks(self, panel: Sequence[str], hide: Hide, held_out_cells: int) -> TypeNetworks:
        return TypeNetworks.fit(
            self.units,
            stains_for_types(panel, self.markers, self.gates, self.scale),
            len(self.names),
            self.allowance.of(positions_of(panel, self.markers)),
            np.random.default_rng(self.seed),
            folds=FOLDS,
            hide=hide,
            held_out_cells=held_out_cells,
        )


@dataclass(frozen=True, eq=False)
class TypeValidation:
    """`scores` has a row for each type, and `imputed` for each of the networks' samples."""

    pilot: TypedPilot
    networks: TypeNetworks
    favour: Array
    shares: Shares
    imputed: Array
    scores: pd.DataFrame

    @classmethod
    def of(cls, pilot: TypedPilot, panel: Sequence[str]) -> Self:
        def hide(cells: int, stains: int, rng: np.random.Generator) -> Array:
            return rng.random((cells, stains)) < HIDDEN_SHARE / 4

        return cls.hiding(pilot, pilot.networks(panel, hide, HELD_OUT_CELLS), NONE)

    @classmethod
    def hiding(
        cls, pilot: TypedPilot, networks: TypeNetworks, hide: Array, favour: Array | None = None
    ) -> Self:
        """What these networks make of the samples that they have not seen, without some stains."""
        samples, stains, types = networks.samples, networks.stains, len(pilot.names)
        rng, units = np.random.default_rng(pilot.seed), np.array([s.unit for s in samples])
        counts = np.array([np.bincount(s.types, s.stand_for, types) for s in samples])
        cells = counts.sum(axis=1)
        true = counts / cells[:, None]
        as_it_is = [networks.held_out(sample, hide) for sample in samples]
        if favour is None:
            favour = balanced(np.concatenate(as_it_is), samples)
        versions = 1 + SIMULATED_SLIDES * networks.shift.any()
        confusions, tried = np.zeros((versions, units.max() + 1, types, types)), []
        for version in range(versions):
            rows = []
            for sample, unshifted in zip(samples, as_it_is, strict=True):
                off = networks.shift * rng.standard_normal(len(stains.panel)) * (version > 0)
                chances = networks.held_out(sample, hide, off) if version else unshifted
                called = (chances * favour).argmax(axis=1)
                confusions[version, sample.unit] += confusion(
                    sample.types, called, types, sample.stand_for
                )
                summary = stains.summary(np.where(hide, np.nan, sample.values * np.exp(off)))
                rows.append((summary, expected_counts(chances, sample.stand_for)))
            summaries, counted = map(np.array, zip(*rows, strict=True))
            tried.append(Evidence(summaries, counted / cells[:, None], cells, true))
        shares, imputed = Shares.fit(tried[0], tried, units)
        imputed = [in_whole_cells(version, cells) for version in imputed]
        shifted = imputed[1:] or imputed
        patients = [sample.cells.patient or sample.cells.sample for sample in samples]
        agreement = promised_shares(
            np.tile(true, (len(shifted), 1)),
            np.concatenate(shifted),
            np.tile(patients, len(shifted)),
        )
        if len(pilot.partly_typed) > len({sample.cells.sample for sample in samples}) / 2:
            agreement["share_grade"] = "poor"
        scores = promised_types(confusions, pilot.names, pilot.allowance)
        scores = scores.join(agreement.set_index(scores.index))
        scores = scores.assign(share=true.mean(axis=0), worth=worth_of(true, imputed[0]))
        if len(set(patients)) < FEWEST_PATIENTS:
            # So few cannot show how patients differ, and a count may then be off by all its errors.
            miscalled = shares.usual[0] * (1 - np.nan_to_num(scores["f1"].to_numpy())) / 2
            shares = replace(shares, error=np.hypot(shares.error, miscalled))
        return cls(pilot, networks, favour, shares, imputed[0], scores)

    def reliance(self) -> Reliance:
        """Call the types again with each stain hidden."""
        networks = self.networks.thinned(EXCERPT_CELLS)
        stains = np.eye(len(networks.stains.panel), dtype=bool)

        def without(hide: Array) -> tuple[Array, Array]:
            chances = np.concatenate([networks.held_out(s, hide) for s in networks.samples])
            grades = self.hiding(self.pilot, networks, hide, self.favour).scores["grade"]
            return standardise(chances), grades.to_numpy() == "poor"

        whole, poor = without(NONE)
        others, turn_poor = map(np.array, zip(*in_parallel(without, stains), strict=True))
        # A type whose chance is the same in all cells rests on no stain.
        likeness = np.where(whole.any(axis=0), (others * whole).mean(axis=1), 1)
        return Reliance(likeness, turn_poor & ~poor)

    def calibration(self) -> Array:
        """From how often held-out calls were right, on simulated slides if the pilot is one."""
        networks, rng = self.networks.thinned(EXCERPT_CELLS), np.random.default_rng(self.pilot.seed)
        samples, shift = networks.samples, networks.shift
        samples = samples * (SIMULATED_SLIDES if shift.any() else 1)
        chances = np.concatenate(
            [networks.held_out(s, NONE, shift * rng.standard_normal(len(shift))) for s in samples]
        )
        called = (chances * self.favour).argmax(axis=1)
        right = called == np.concatenate([sample.types for sample in samples])
        stand_for = np.concatenate([sample.stand_for for sample in samples])
        inputs = np.column_stack([np.eye(len(self.favour))[called], logits_of(chances, called)])
        *offsets, slope, shared = fit_logistic(inputs, 1.0 * right, stand_for / stand_for.mean())
        return np.append(np.add(offsets, shared), slope)

    def caller(self, pilot: Sequence[Cells]) -> TypeCaller:
        """`pilot` has the samples with no types too, which no network has seen."""
        networks, none = self.networks, np.empty((0, len(self.scores)))
        caller = TypeCaller(
            networks.stains,
            networks.weights,
            self.favour,
            self.calibration(),
            self.shares,
            self.reliance(),
            none,
        )
        names = np.array([sample.cells.sample for sample in networks.samples], dtype=object)
        shares = [
            self.imputed[names == cells.sample].mean(axis=0)
            if cells.sample in names
            else caller.call(cells, np.ones(1)).bounds[0]
            for cells in pilot
        ]
        return replace(caller, pilot_shares=np.array(shares))


def balanced(chances: Array, samples: Sequence[Labelled]) -> Array:
    """The favour under which each type is called about as often as it occurs.

    Calling the likeliest type would lose most cells of a rare one to its common neighbours.
    """
    favour = np.ones(chances.shape[1], np.float32)
    stand_for = np.concatenate([sample.stand_for for sample in samples])
    wanted = np.bincount(np.concatenate([s.types for s in samples]), stand_for, len(favour))
    for step in np.linspace(0.8, 0.2, BALANCING_STEPS):
        called = np.bincount((chances * favour).argmax(axis=1), stand_for, len(favour))
        favour *= ((wanted + 1) / (called + 1)).clip(0.5, 2) ** step
        favour = favour.clip(1 / MOST_FAVOUR, MOST_FAVOUR)
    return favour
