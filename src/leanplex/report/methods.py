"""The end of every report: a paragraph for a paper, from the run's own facts, and what to cite."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from leanplex.trust.model import Description

# Each as the text cites it, and in full.
PAPERS = {
    "Ternes et al. 2022": "Ternes et al. (2022). Computational multiplex panel reduction to "
    "maximize information retention in breast cancer tissue microarrays. PLOS Computational "
    "Biology.",
    "Sims and Chang": "Sims and Chang. Masked Image Modeling Approach to CyCIF. A talk from Oregon "
    "Health and Science University.",
    "Padmanabhan et al. 2014": "Padmanabhan et al. (2014). An Active Learning Approach for Rapid "
    "Characterization of Endothelial Cells in Human Tumors.",
    "Boecker et al. 2016": "Boecker et al. (2016). TMAinspiration: Decode Interdependencies in "
    "Multifactorial Tissue Microarray Data.",
    "Shi et al. 2023": "Shi et al. (2023), who introduced mix-and-match multiple-instance "
    "learning.",
}
SELECTIONS = {
    "correlation": "giving each withheld marker the best correlated partner (Ternes et al. 2022)",
    "greedy": "adding the most useful marker again and again (after Sims and Chang)",
    "subspace": "sparse subspace selection (Ternes et al. 2022)",
    "gradient": "the gradients of an autoencoder (Ternes et al. 2022)",
    "random": "a random draw",
}
IMPUTERS = {
    "table": "a neural network on each cell's stains, shape and neighbours, trained "
    "with stains hidden at random (after Sims and Chang)",
    "linear": "ridge regression on each cell's stains and neighbours",
    "substitution": "substituting the best correlated stain (Ternes et al. 2022)",
    "mae": "a masked autoencoder on each cell's pixels (after Sims and Chang)",
    "mevae": "a multi-encoder variational autoencoder on each cell's pixels (Ternes et al. 2022)",
}
BUDGETS = {"size": "{} markers", "rounds": "{} rounds", "target": "a mean Spearman of {}"}
# What a page's template is given.
Page = Mapping[str, Any]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def joined(names: Iterable[str]) -> str:
    *others, last = [*names] or ["none"]
    return f"{', '.join(others)} and {last}" if others else last


def of_model(model: Description) -> list[str]:
    settings, types = model.settings, len(model.cell_types)
    budget = [text.format(settings[name]) for name, text in BUDGETS.items() if name in settings]
    aim = budget or [f"the fewest markers that left no {'cell type' if types else 'marker'} poor"]
    method = str(settings.get("method", "correlation"))
    chosen = f"was chosen by {SELECTIONS.get(method, f'the {method} method')}, for {aim[0]}"
    imputer = IMPUTERS.get(model.imputer, f"the {model.imputer} imputer")
    rules = {"keep": "required", "withhold": "barred from the panel", "ignore": "left out"}
    return [
        f"A fully stained pilot of {counted(model.pilot_cells, 'cell')} had "
        f"{len(model.markers)} markers.",
        f"The panel ({joined(model.having('stain'))}) "
        f"{'was specified in advance' if 'panel' in settings else chosen}.",
        *(
            f"Markers {what}: {joined(map(str, names))}."
            for name, what in rules.items()
            if isinstance(names := settings.get(name), list)
        ),
        *["Markers were weighted by importance."] * ("weights" in settings),
        f"The withheld markers were imputed by {imputer}, with seed {model.seed}.",
        *[f"Networks on the stains and neighbours called {counted(types, 'cell type')}."]
        * bool(types),
        f"Accuracy was graded on held-out {model.held_out} of the pilot"
        f"{', with an allowance for the shift between slides' if model.one_slide else ''}.",
        *([of_controls(batch)] if isinstance(batch := settings.get("controls"), dict) else []),
        f"Withheld markers graded good or fair: {joined(model.having('impute'))}.",
        f"Graded poor: {joined(model.having('drop'))}.",
        "The pilot's gates were supplied, and any that were missing were estimated from it."
        if "gates" in settings
        else "The pilot's gates were estimated from its intensities.",
    ]


def of_imputation(page: Page) -> list[str]:
    done, checks = page["done"], page["checks"]
    forced = [check["sample"] for check in done if check["problems"]]
    return [
        *of_model(page["model"]),
        f"Of {counted(len(checks), 'new sample')}, the model imputed {len(done)}, with "
        f"{counted(sum(check['cells'] for check in done), 'cell')} in all.",
        *[f"Imputed although they failed the sample check: {joined(forced)}."] * bool(forced),
        "Values and shares have 90% intervals from the errors on held-out data.",
    ]


def of_evaluation(page: Page) -> list[str]:
    samples = counted(page["sample_metrics"]["sample"].nunique(), "fully stained sample")
    return [
        *of_model(page["model"]),
        f"The model was then tested on {samples}, by imputing them from the panel alone and "
        "comparing the results with their stains.",
    ]


def of_controls(controls: Mapping[str, Any]) -> str:
    return (
        f"The model was adapted to one staining batch from {counted(controls['cells'], 'cell')} in "
        f"{counted(controls['samples'], 'fully stained control')}, and graded again on parts of "
        "those that were hidden in turn."
    )


def of_comparison(page: Page) -> list[str]:
    return [
        *of_model(page["model"]),
        f"Patients' shares of positive cells were compared by {page['by']}, in "
        f"{counted(len(page['result'].comparisons), 'comparison')}.",
        "Each group's imputed shares were corrected from its fully stained patients by "
        "prediction-powered inference, with 95% intervals.",
        f"Differences were reported at a false discovery rate of {page['rate']}.",
    ]


def of_repair(page: Page) -> list[str]:
    written = page["markers"].query("written == 'yes'")
    poor = written["marker_name"][written["grade"] == "poor"].unique()
    return [
        f"In {counted(len(page['summary']), 'sample')}, a cell's values were taken to be lost in "
        "any round where its nuclear stain had faded or was out of register, as were empty values "
        "and channels named as failed.",
        f"{counted(int(written['values'].sum()), 'value')} of "
        f"{counted(written['marker_name'].nunique(), 'marker')} were filled by models that learnt "
        "from intact cells, and were graded by hiding the same markers in other intact cells.",
        *[f"Fills graded poor were kept for {joined(poor)}."] * bool(len(poor)),
    ]


def of_phenotypes(page: Page) -> list[str]:
    model, cells = page["result"].model, page["result"].cell_types
    return [
        f"{counted(len(cells), 'cell')} in {counted(cells['sample'].nunique(), 'sample')} were "
        f"classified as one of {joined(model.classes)} by sparse softmax regression on "
        f"{counted(len(model.encoder.names), 'feature')}.",
        f"It was taught with {counted(sum(model.examples.values()), 'labelled cell')}, by active "
        "learning (after Padmanabhan et al. 2014).",
    ]


def of_analyte(page: Page) -> list[str]:
    result = page["result"]
    return [
        f"In each of {counted(len(result.samples), 'sample')}, the share of {page['cell_type']} "
        f"cells with {page['marker']} above {result.threshold} was counted (after Padmanabhan et "
        "al. 2014), and the shares were summarised by their median and quartiles."
    ]


def of_order(page: Page) -> list[str]:
    settings = page["settings"]
    return [
        f"{counted(len(page['order']), 'marker')} were put in the order along which their "
        f"correlations with {joined(page['references'])} change most nearly in straight lines "
        f"(Boecker et al. 2016), over {counted(len(page['scores']), page['scores'].index.name)}.",
        f"The order was {'proven best' if page['fit'].proven else 'the best found, but unproven'}.",
        f"Controls and bootstraps drew {counted(settings['resamples'], 'resample')} each, with "
        f"seed {settings['seed']}.",
    ]


def of_signatures(page: Page) -> list[str]:
    model, settings = page["model"], page["model"].settings
    return [
        f"Networks on tiles of {model.side} pixels in {counted(len(model.channels), 'channel')} "
        f"learnt to tell samples whose {settings['label']} is {settings['normal']} from the rest, "
        f"by multiple-instance learning with {settings['bagging']} bags (after Shi et al. 2023).",
        f"They were scored by {settings['folds']}-fold cross-validation over patients, run "
        f"{counted(settings['repeats'], 'time')} with seed {settings['seed']}.",
        f"The score of each of {counted(len(page['scores']), 'sample')} here rests on its "
        f"{counted(model.top, 'highest tile')}.",
    ]


PAGES: dict[str, Callable[[Page], list[str]]] = {
    "design": lambda page: of_model(page["model"]),
    "impute": of_imputation,
    "evaluate": of_evaluation,
    "adapt": lambda page: of_model(page["model"]),
    "compare": of_comparison,
    "repair": of_repair,
    "phenotype": of_phenotypes,
    "phenotype_analyte": of_analyte,
    "order": of_order,
    "signatures": of_signatures,
}


def methods(template: str, page: Page, version: str) -> dict[str, Any]:
    text = " ".join([f"The analysis used Leanplex {version}.", *PAGES[template](page)])
    software = f"The Leanplex developers. Leanplex, version {version}. Software."
    return {"text": text, "cite": [software, *(PAPERS[name] for name in PAPERS if name in text)]}
