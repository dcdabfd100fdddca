"""`demo`: the whole job on a simulated tissue microarray."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from leanplex.io.output.folder import output_folder
from leanplex.simulation import write_cohort, write_tma, write_workflow
from leanplex.steps.design import Design, design
from leanplex.steps.evaluate import Evaluation, evaluate
from leanplex.steps.impute import Imputation, impute

PILOT_CORES, NEW_CORES = range(1, 9), range(9, 13)


@dataclass(frozen=True)
class Demo:
    design: Design
    imputation: Imputation
    evaluation: Evaluation


def demo(out: Path | str, *, overwrite: bool = False) -> Demo:
    """Simulate a pilot, design a panel for its cell types, impute new cores, and score them."""
    out = Path(out)

    def simulate(name: str, write: Callable[[Path], None]) -> Path:
        with output_folder(
            out / name, "demo", writes=["."], inputs=[], settings={}, overwrite=overwrite
        ) as folder:
            assert folder
            write(folder)
        return out / name

    def write_pilot(folder: Path) -> None:
        write_tma(folder, PILOT_CORES)
        write_workflow(folder)

    pilot = simulate("pilot", write_pilot)
    designed = design(
        pilot,
        out / "design",
        rounds=2,
        cell_types=pilot / "phenotype_workflow.csv",
        gates=pilot / "gates.csv",
        overwrite=overwrite,
    )
    model = out / "design" / "model.leanplex"
    new = simulate("new", lambda folder: write_tma(folder, NEW_CORES, stained=designed.stain))
    imputed = impute(new, model, out / "imputed", overwrite=overwrite)
    truth = simulate("new-fully-stained", lambda folder: write_tma(folder, NEW_CORES))
    scores = evaluate(truth, model, out / "evaluation", overwrite=overwrite)
    simulate("cohort", lambda folder: write_cohort(folder, designed.stain))
    return Demo(designed, imputed, scores)
