"""The model file: a zip of one JSON description and plain arrays. Opening it runs no code."""

import io
import json
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from leanplex.cells.crops import blank_crops
from leanplex.cells.sample import Array, Cells, positions_of
from leanplex.cells.scaling import Scale
from leanplex.errors import InputError
from leanplex.evaluation.gates import Gates
from leanplex.imputation import IMPUTERS
from leanplex.imputation.adapted import AdaptedImputer
from leanplex.io.output.inputs import checksum
from leanplex.limits import MOST_MARKERS, MOST_MODEL_BYTES
from leanplex.trust.calibration import Calibration
from leanplex.trust.calls import BOUNDS, Caller
from leanplex.trust.cell_types import TypeCaller
from leanplex.trust.check import FEWEST_CELLS, Reference
from leanplex.trust.intervals import Intervals
from leanplex.trust.model import Description, Model
from leanplex.trust.positives import Positives, Stains
from leanplex.trust.reliance import Reliance
from leanplex.trust.shares import Shares
from leanplex.trust.signature import Signature

# A file states the oldest format that holds all of it. Format 2 added calls, shares and types.
FORMAT = 2
DESCRIPTION = "model.json"
Parts = Mapping[str, Mapping[str, Array]]
# What broken bytes raise, and what a description or arrays that do not fit together raise.
UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)
MISFITS = (ArithmeticError, LookupError, TypeError, ValueError)


def write_archive(path: Path, kind: str, description: Mapping[str, Any], parts: Parts) -> None:
    """The same model always gives the same bytes."""
    text = json.dumps({"format": 1, "kind": kind, **description}, indent=1)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo(DESCRIPTION), text, zipfile.ZIP_DEFLATED)
        for part, arrays in parts.items():
            for name, array in sorted(arrays.items()):
                np.save(buffer := io.BytesIO(), array, allow_pickle=False)
                member = zipfile.ZipInfo(f"{part}/{name}.npy")
                archive.writestr(member, buffer.getvalue(), zipfile.ZIP_DEFLATED)


@contextmanager
def as_damage(path: Path | str, *faults: type[Exception]) -> Iterator[None]:
    """Blame the file for misfits in the block. Load Keras before it: that can fail by itself."""
    blamed: tuple[type[Exception], ...] = (*MISFITS, *faults)
    try:
        yield
    except InputError:
        raise
    except blamed as error:
        raise InputError(
            f"{path} is damaged, or is not a Leanplex model. Copy it again, or train it anew."
        ) from error


def read_archive(path: Path, kind: str) -> tuple[Any, dict[str, dict[str, Array]]]:
    """The description, and the arrays of each part."""
    if not path.is_file():
        raise InputError(f"The model {path} does not exist. Give the path of a model.leanplex.")
    too_large = InputError(f"{path} holds over {MOST_MODEL_BYTES >> 20} MB, the limit for a model.")
    if path.stat().st_size > MOST_MODEL_BYTES:
        raise too_large
    content = io.BytesIO(path.read_bytes())
    with as_damage(path, *UNREADABLE), zipfile.ZipFile(content) as archive:
        if sum(member.file_size for member in archive.infolist()) > MOST_MODEL_BYTES:
            raise too_large
        description = json.loads(archive.read(DESCRIPTION))
        if description["format"] > FORMAT:
            raise InputError(f"{path} is from a newer Leanplex. Upgrade Leanplex to open it.")
        if description["kind"] != kind:
            raise InputError(
                f"{path} is a model for {description['kind']}, and this command needs one for "
                f"{kind}. Check the path."
            )
        parts: dict[str, dict[str, Array]] = defaultdict(dict)
        for member in sorted(set(archive.namelist()) - {DESCRIPTION}):
            part, name = member.removesuffix(".npy").split("/")
            parts[part][name] = np.load(io.BytesIO(archive.read(member)), allow_pickle=False)
    return description, parts


def save_model(model: Model, path: Path) -> None:
    reference = {
        name: value for name, value in vars(model.reference).items() if name != "signature"
    }
    parts = {
        **model.imputer.parts(),
        "intervals": vars(model.intervals),
        "reliance": vars(model.reliance),
        "reference": reference,
        "signature": vars(model.reference.signature),
    }
    description = model.description.model_dump(exclude_unset=True)
    if model.caller or "batch" in parts:
        description["format"] = 2
    if caller := model.caller:
        parts |= {
            "gates": vars(caller.gates),
            "classifier": caller.positives.weights,
            "classifier_scale": vars(caller.positives.stains.scale),
            "shares": vars(caller.positives.shares),
            "calibration": vars(caller.calibration),
            "pilot": {"shares": caller.pilot_shares},
        }
    if types := model.types:
        parts |= {
            "types": {
                "favour": types.favour,
                "calibration": types.calibration,
                "pilot_shares": types.pilot_shares,
            },
            "type_classifier": types.weights,
            "type_scale": vars(types.stains.scale),
            "type_shares": vars(types.shares),
            "type_reliance": vars(types.reliance),
        }
    write_archive(path, "imputation", description, parts)


def load_stains(description: Description, parts: Parts, scale: str) -> Stains:
    panel = description.having("stain")
    stained = positions_of(panel, [marker.name for marker in description.markers])
    return Stains(panel, Gates(**parts["gates"]).of(stained), Scale(**parts[scale]))


def load_types(description: Description, parts: Parts) -> TypeCaller:
    shape = len(description.pilot_fingerprints), len(description.cell_types)
    return TypeCaller(
        load_stains(description, parts, "type_scale"),
        parts["type_classifier"],
        parts["types"]["favour"],
        parts["types"]["calibration"],
        Shares(**parts["type_shares"]),
        Reliance(**parts["type_reliance"]),
        parts["types"]["pilot_shares"].reshape(shape),
    )


def load_caller(description: Description, parts: Parts) -> Caller:
    stains = load_stains(description, parts, "classifier_scale")
    withheld = len(description.having("impute", "drop"))
    return Caller(
        Gates(**parts["gates"]),
        Positives(stains, parts["classifier"], Shares(**parts["shares"])),
        Calibration(**parts["calibration"]),
        parts["pilot"]["shares"].reshape(len(description.pilot_fingerprints), withheld),
    )


def load_model(path: Path | str) -> Model:
    described, parts = read_archive(Path(path), "imputation")
    with as_damage(path):
        description = Description.model_validate(described)
        markers = [marker.name for marker in description.markers]
        if not len(markers) == len(set(markers)) == len(parts["scale"]["centre"]) <= MOST_MARKERS:
            raise ValueError("markers do not fit the arrays")
        imputer = IMPUTERS[description.imputer].restore(markers, description.having("stain"), parts)
        model = Model(
            description,
            AdaptedImputer.around(imputer, parts) if "batch" in parts else imputer,
            Intervals(**parts["intervals"]),
            Reference(**parts["reference"], signature=Signature(**parts["signature"])),
            Reliance(**parts["reliance"]),
            load_caller(description, parts) if "gates" in parts else None,
            load_types(description, parts) if description.cell_types else None,
        )
    if model.imputer.needs_pixels:
        import_module("leanplex.imputation.backend")
    with as_damage(path):
        check_arrays(model)
    return model


def check_arrays(model: Model) -> None:
    """Impute a few made-up cells, so that arrays that do not fit fail here and not mid-run."""
    levels = np.random.default_rng(0).normal(size=(FEWEST_CELLS, len(model.panel)))
    with np.errstate(all="ignore"):
        values = model.imputer.scale_of(model.panel).from_levels(levels)
        crops = blank_crops(len(values), model.imputer.crop_side)
        imputed = model.impute(Cells("", tuple(model.panel), values, crops=crops), model.withheld)
    arrays = [imputed.values, imputed.low, imputed.high, *model.imputer.weights.values()]
    if imputed.calls:
        arrays += [imputed.calls.probabilities, imputed.calls.shares[BOUNDS].to_numpy()]
        arrays += [types.probabilities] if (types := imputed.calls.types) else []
    if not all(np.isfinite(array).all() for array in arrays):
        raise ValueError("numbers that are not finite")


def model_record(model: object) -> dict[str, str]:
    """What a run's record says of its model: the checksum, if it came from a file."""
    if not isinstance(model, str | Path) or not Path(model).is_file():
        return {}
    return {"model_sha256": checksum(Path(model))}
