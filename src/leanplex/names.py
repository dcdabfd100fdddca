"""Match the names of markers and samples as people write them."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from leanplex.errors import InputError, listed

# Fluorophores and metal tags, without case or punctuation.
METAL = "la|ce|pr|nd|sm|eu|gd|tb|dy|ho|er|tm|yb|lu"
MASS = r"1(39|[4-6]\d|7[0-6])"
WAVELENGTH = "350|405|430|488|514|532|546|555|568|594|633|647|660|680|700|750|790"
DYE = (
    r"(af|alexa(fluor)?|argo(fluor)?|opal(polaris)?|ppd|atto|cf|dylight|efluor)[3-8]\d\dl?"
    rf"|a?({WAVELENGTH})|[3-8]\d\dnm|fitc|tritc|texasred|txred|cy[2357]"
    rf"|(({METAL}){MASS}|{MASS}({METAL})|in11[35]|11[35]in|y89|89y|pt19\d|19\dpt|bi209|209bi)(di)?"
)
# Where and how an antibody was measured. Best first: the whole cell before its parts, and means
# before medians.
PARTS = (
    "(whole|entire)?[ _]?cells?",
    "",
    "nuc(le(us|i|ar))?",
    "cyto(plasm(ic)?|sol)?|ring|perinuc(lear)?",
    "mem(brane)?",
)
STATISTICS = (
    "(mean|avg|average)?",
    "median",
    "sum|total|integrated",
    r"max(imum)?|min(imum)?|std([ _.]?dev)?|stdev|sd|var(iance)?|range|gini[ _]index",
)
QUALIFIER = "|".join(
    filter(None, [*PARTS, "mean|avg|average", *STATISTICS[1:], "intensity|exp(ression)?"])
)
QUALIFIED = re.compile(
    rf"(?:(?:{QUALIFIER})[ _.:]+)*(?P<marker>.+?)(?:[ _.:]+(?:{QUALIFIER}|[a-z]+Mask)\.?)*",
    re.IGNORECASE,
)
IMAGE_ENDING = re.compile(
    r"(\.ome)?\.(tiff?|btf|qptiff|im3|czi|svs|ndpi|vsi|scn|lif|nd2|mrxs|zarr)\b", re.IGNORECASE
)
TABLE_ENDING = re.compile(r"(\.(csv|tsv|txt)(\.gz)?|\.h5ad|\.zarr)$", re.IGNORECASE)


@lru_cache(maxsize=2**14)
def key(name: str) -> str:
    """A name without case or punctuation: `Ki-67` and `KI67` share one."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


@lru_cache(maxsize=2**14)
def without_dye(name: str) -> str:
    """`CD3 (Opal 520)` as `CD3`."""
    found = re.fullmatch(r"(.+?) ?\((.+)\)", name)
    return found[1] if found and re.fullmatch(rf"{DYE}|dapi|c\d+", key(found[2])) else name


@lru_cache(maxsize=2**14)
def bare(name: str) -> str:
    """The key of the antibody alone: `cd3` for `04_CD3_Argo515`, `Er170-CD3` or `CD3_mean`."""
    found = QUALIFIED.fullmatch(name)
    name = without_dye(re.sub(r"^\d+_(?=.*[A-Za-z])", "", found["marker"] if found else name))
    for gap in re.finditer(r"[ _.-]+", name):
        before, after = key(name[: gap.start()]), key(name[gap.end() :])
        if before and after and any(re.fullmatch(DYE, side) for side in (before, after)):
            return before if re.fullmatch(DYE, after) else after
    return key(name)


def match(
    wanted: Iterable[str], offered: Sequence[str], where: object, *, any_dye: bool = True
) -> dict[str, str]:
    """The offered name for each wanted one that has an exact match, or one sure loose match.

    A panel may have both `CD4` and `CD4 Cy7`. Where one may be imputed and the other stained,
    `any_dye` must be off.
    """
    wanted = list(wanted)
    matches = {name: name for name in wanted if name in offered}
    free = [name for name in offered if name not in matches]
    for name in (name for name in wanted if name not in matches):
        fits = [other for other in free if key(other) == key(name)]
        # mcquant renames the first of several `DNA` channels `DNA_1`.
        fits = fits or [other for other in free if f"{name}_1" == other or f"{other}_1" == name]
        if any_dye and not fits:
            fits = [other for other in free if bare(other) == key(name) or bare(name) == key(other)]
        if len(fits) > 1:
            raise InputError(f"{where}: {name} could be {' or '.join(fits)}. Use the exact name.")
        if fits and fits[0] in matches.values():
            raise InputError(f"{where}: {fits[0]} fits more than one marker. Use exact names.")
        if fits:
            matches[name] = fits[0]
    return {name: matches[name] for name in wanted if name in matches}


def require(wanted: Iterable[str], offered: Sequence[str], where: object) -> list[str]:
    """As `match`, but a name with no match is an error that gives the nearest names."""
    wanted = list(wanted)
    matches = match(wanted, offered, where)
    if missing := [name for name in wanted if name not in matches]:
        free = [name for name in offered if name not in matches.values()]
        raise InputError(
            f"{where}: no marker is named {listed(describe(name, free) for name in missing)}. "
            "Check the spelling."
        )
    return [matches[name] for name in wanted]


def describe(name: str, offered: Sequence[str]) -> str:
    """A missing name, with the nearest names on offer."""
    by_key = {key(other): other for other in offered}
    nearest = [by_key[near] for near in difflib.get_close_matches(key(name), by_key, cutoff=0.5)]
    return f"{name} (nearest: {', '.join(nearest)})" if nearest else name


@lru_cache(maxsize=2**14)
def sample_key(name: str) -> tuple[str | int, ...]:
    """What `7`, `007`, `7.0`, `7.ome.tif` and `7--unmicst_cell.csv` have in common."""
    name = TABLE_ENDING.sub("", IMAGE_ENDING.sub("", name)).split("--")[0]
    parts = re.findall(r"\d{1,30}|[^\W\d_]+", re.sub(r"^(\d+)[.,]0+$", r"\1", name).casefold())
    return tuple(int(part) if part.isdecimal() else part for part in parts) or (name,)


def names_for(sample: str, written: Collection[str]) -> list[str]:
    """The names in a sheet that stand for a sample: its own, or else those that are like it."""
    if sample in written:
        return [sample]
    return [name for name in written if sample_key(name) == sample_key(sample)]


def match_samples(
    samples: Sequence[str], written: Collection[str], where: object
) -> dict[str, str]:
    """The sheet's name for each sample that it lists.

    A sheet may list further samples, or leave some out. If it does both, a name is likely wrong.
    """
    free = [name for name in written if name not in samples]
    fits = {name: [name] if name in written else names_for(name, free) for name in samples}
    taken = Counter(name for some in fits.values() for name in some)
    for sample, some in fits.items():
        if len(some) > 1 or any(taken[name] > 1 for name in some):
            raise InputError(
                f"{where}: {listed(some)} may or may not be {sample}. Use exact names."
            )
    stray, unlisted = [n for n in free if n not in taken], [s for s in samples if not fits[s]]
    if stray and unlisted:
        raise InputError(
            f"{where} has {listed(stray)}, which fits no sample, and lacks {listed(unlisted)}: the "
            f"samples are {listed(samples)}. Use their names."
        )
    return {sample: some[0] for sample, some in fits.items() if some}
