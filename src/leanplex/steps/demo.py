"""`demo`: the whole job on a simulated tissue microarray."""

from dataclasses import dataclass
from pathlib import Path

from leanplex.io.output.folder import output_folder
from leanplex.simulation import write_tma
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
    """Simulate a pilot and new cores, design a panel, impute the new cores, and score them."""
    out = Path(out)

    def simulate(name: str, cores: range, stained: list[str] | None = None) -> Path:
        with output_folder(
            out / name, "demo", writes=["."], inputs=[], settings={}, overwrite=overwrite
        ) as folder:
            assert folder
            write_tma(folder, cores, stained=stained)
        return out / name

    designed = design(simulate("pilot", PILOT_CORES), out / "design", overwrite=overwrite)
    model = out / "design" / "model.leanplex"
    imputed = impute(
        simulate("new", NEW_CORES, designed.stain), model, out / "imputed", overwrite=overwrite
    )
    truth = simulate("new-fully-stained", NEW_CORES)
    scores = evaluate(
        truth, model, out / "evaluation", cell_types=truth / "cell_types.csv", overwrite=overwrite
    )
    return Demo(designed, imputed, scores)
