"""Examine one sample before it is imputed, and say what is wrong with it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Protocol

import numpy as np

from leanplex.cells.ranks import spearman
from leanplex.cells.sample import Array, Cells, positions_of, spaced_rows
from leanplex.cells.views import Views
from leanplex.errors import listed, quoted
from leanplex.imputation.base import Imputer
from leanplex.trust.check import Check, Fault, Objection, Reference, Signs
from leanplex.trust.reliance import Reliance
from leanplex.trust.scales import CELLS
from leanplex.trust.stains import Symptom, dead_stains, likeliest_swap

# A marker is spoiled when its values follow those from sound stains less closely than this.
LEAST_LIKENESS = 0.75
# A swap is tried out on a part of a larger sample.
MOST_TRIAL_CELLS = 50_000
# With no better swap and so small a misfit, no other naming needs to be tried.
CLOSE_FIT = 0.25


class Roles(Protocol):
    def having(self, *roles: str) -> list[str]: ...


class Examiner(Protocol):
    """The parts of a model that judge a sample."""

    @property
    def description(self) -> Roles: ...
    @property
    def imputer(self) -> Imputer: ...
    @property
    def reference(self) -> Reference: ...
    @property
    def reliance(self) -> Reliance: ...
    @property
    def withheld(self) -> list[str]: ...


def examine(
    model: Examiner, cells: Cells, markers: Sequence[str], failed: Collection[str]
) -> tuple[Views, Check]:
    """What the imputer may see of the sample, and how far `markers` imputed from that hold."""
    claimed = [marker for marker in markers if marker in model.description.having("impute")]
    return Examination(model, claimed, failed).of(cells)


@dataclass(frozen=True)
class Finding:
    """What is wrong with some stains, and which imputed markers it spoils."""

    fault: Fault
    stains: Mapping[str, Symptom]
    spoiled: list[str]

    @property
    def hidden(self) -> list[str]:
        """Stains that count as missing. Whoever forces a refused sample vouches for others."""
        harmless = self.fault is Fault.FAILED_STAIN and not self.spoiled
        return [name for name, why in self.stains.items() if harmless or why is Symptom.CONSTANT]

    @property
    def objection(self) -> Objection:
        stains, spoiled = list(self.stains), listed(self.spoiled)
        if self.fault is Fault.SWAPPED_STAINS:
            harm = f", which would spoil {spoiled}" if spoiled else ""
            why = f"{' and '.join(stains)} seem to be swapped{harm}; swap the two columns' names"
        else:
            causes = "; ".join(f"{stain} {symptom}" for stain, symptom in self.stains.items())
            why = (
                f"{causes}, as if the staining or imaging failed, which would spoil {spoiled}; "
                f"give --failed {quoted(stains)} to impute what does not need it"
            )
        return Objection(self.fault, why)


@dataclass(frozen=True, eq=False)
class Examination:
    """`claimed` are the markers to be written that are not poor to begin with."""

    model: Examiner
    claimed: list[str]
    failed: Collection[str]

    @property
    def panel(self) -> Array:
        return np.array(self.model.imputer.panel, dtype=object)

    def of(self, cells: Cells, findings: Sequence[Finding] = ()) -> tuple[Views, Check]:
        hidden = [*self.failed, *(stain for finding in findings for stain in finding.hidden)]
        views, signs = self.look(cells, hidden)
        check, renamed = self.model.reference.check(self.model.imputer, signs), False
        gross = {Fault.OTHER_SCALE, Fault.NO_STAIN} & set(check.faults)
        if not gross and not any(finding.spoiled for finding in findings):
            symptoms, found = dead_stains(signs, self.model.reference), None
            # Under another's name a sound stain can look flat, so the names are tried first.
            if signs.checked and set(symptoms.values()) <= {Symptom.FLAT}:
                found, renamed = self.misnamed(cells, signs)
            if symptoms and not found and not renamed:
                found = self.dead(signs, symptoms)
            findings = [*findings, found] if found else findings
            if found and found.hidden:
                del views, signs
                return self.of(cells, findings)
        return views, self.concluded(check, cells, ~views.present, findings, renamed)

    def look(self, cells: Cells, hidden: Collection[str]) -> tuple[Views, Signs]:
        imputer, rows = self.model.imputer, spaced_rows(len(cells), CELLS)
        if set(hidden) & set(cells.markers):
            cells = cells.only([stain for stain in imputer.panel if stain not in hidden])
        views = imputer.view(cells)
        return views, Signs.of(imputer, cells.take(rows).only(imputer.panel), views.take(rows))

    def likeness(self, one: Views, other: Views) -> Array:
        """For each claimed marker, how closely its estimates from the two agree."""
        orders = (self.model.imputer.estimate(views, self.claimed).order for views in (one, other))
        return np.asarray(np.nan_to_num(spearman(*orders), nan=1))

    def poor_without(self, gone: Array) -> Array:
        reliance = self.model.reliance.of(positions_of(self.claimed, self.model.withheld))
        left = reliance.likeness[gone].clip(0).prod(axis=0)
        return np.asarray(reliance.turns_poor[gone].any(axis=0) | (left < LEAST_LIKENESS))

    def named(self, spoiled: Array) -> list[str]:
        return [marker for marker, bad in zip(self.claimed, spoiled, strict=True) if bad]

    def dead(self, signs: Signs, symptoms: Mapping[int, Symptom]) -> Finding:
        dead = np.isin(range(len(self.panel)), list(symptoms))
        spoiled = self.poor_without(dead)
        if signs.checked:
            spoiled |= self.likeness(signs.views, signs.views.showing(~dead)) < LEAST_LIKENESS
        stains = {self.panel[stain]: symptoms[stain] for stain in sorted(symptoms)}
        return Finding(Fault.FAILED_STAIN, stains, self.named(spoiled))

    def misnamed(self, cells: Cells, signs: Signs) -> tuple[Finding | None, bool]:
        """Two swapped stains, if any; and whether other names than those would fit better."""
        imputer, reference = self.model.imputer, self.model.reference
        signature, swap = reference.signature, likeliest_swap(signs, reference)
        if swap is None or (swap.gain <= 0 and swap.misfit < CLOSE_FIT):
            return None, False
        if swap.is_sure():
            hidden = self.panel[~signs.views.present.any(axis=0)].tolist()
            part = cells.window(MOST_TRIAL_CELLS, np.random.default_rng(0)).only(imputer.panel)
            given = signs if len(part) == len(cells) else self.look(part, hidden)[1]
            mended = self.look(swap.undone(part), hidden)[1]
            likeness = self.likeness(given.views, mended.views)
            gain, pilots = np.nansum(mended.recovery - given.recovery), reference.recovery
            trust = np.nansum(mended.recovery) / max(np.nansum(pilots + 0 * mended.recovery), 0.1)
            if swap.is_sure(gain, likeness.min(initial=1), trust):
                if signature.mislabelled(mended.traits) and signature.mislabelled(signs.traits):
                    return None, True
                stains = dict.fromkeys(self.panel[list(swap.pair)], Symptom.SWAPPED)
                spoiled = self.named(likeness < LEAST_LIKENESS)
                return Finding(Fault.SWAPPED_STAINS, stains, spoiled), False
        return None, signature.mislabelled(signs.traits)

    def concluded(
        self, check: Check, cells: Cells, missing: Array, findings: Sequence[Finding], renamed: bool
    ) -> Check:
        faulty = {stain: why for finding in findings for stain, why in finding.stains.items()}
        counts = missing.sum(axis=0)
        gone = counts > len(missing) / 2
        unexpected = gone & ~np.isin(self.panel, [*self.failed, *faulty])
        spoiled = self.poor_without(gone)
        # A swap also leaves the measured columns under the wrong names, whatever is imputed.
        objections = [f.objection for f in findings if f.spoiled or f.fault is Fault.SWAPPED_STAINS]
        if renamed:
            why = "its columns fit the pilot better under other names, as if mislabelled"
            objections.append(Objection(Fault.MISLABELLED, why))
        # A faulty stain explains why the sample looks like another tissue.
        objections += [
            objection
            for objection in check.objections
            if objection.fault is not Fault.OTHER_TISSUE or not objections
        ]
        if gone.all():
            why = "all of its stained markers are constant, or missing from most cells"
            objections = [Objection(Fault.NO_STAIN, why)]
        elif unexpected.any() and (spoiled & ~self.poor_without(gone & ~unexpected)).any():
            why = (
                f"most cells lack {listed(self.panel[unexpected])}, without which "
                f"{listed(self.named(spoiled))} would be poor; give --failed "
                f"{quoted(self.panel[unexpected])} to impute the other markers"
            )
            objections.append(Objection(Fault.MISSING_STAIN, why))
        spoiled |= np.isin(self.claimed, [m for finding in findings for m in finding.spoiled])
        return replace(
            check,
            cells=len(missing),
            objections=objections,
            missing_values={m: int(n) for m, n in zip(self.panel, counts, strict=True) if n},
            faulty_stains={stain: symptom.name.lower() for stain, symptom in faulty.items()},
            turned_poor=self.named(spoiled),
            out_of_register=list(map(asdict, cells.shifts)),
        )
