"""Which columns are markers, and whether sheet, table and image agree."""

import numpy as np
import pandas as pd
import pytest
import tifffile

from leanplex import InputError, names
from leanplex.cells.channels import classify
from leanplex.io.project.opening import open_project
from leanplex.io.sheets.marker_sheet import MarkerSheet
from leanplex.io.tables.columns import Columns

KINDS = {
    "repeat": "DNA2,DNA_7,DAPI_2,Hoechst 3,HOECHST12,DAPI-R2,DNA (4),01_Hoechst,Cyc2_DAPI,"
    "Hoechst33342,DAPI (DAPI),DNA2_Ir193,191Ir_DNA1,Ir193Di,Sytox Green,"
    "Spectral DAPI,DAPI_FINAL,DAPI_mean,Cell_Ir191Di",
    "blank": "BG1,A488,AF555,A647_2,Blank,Empty 3,Goat_IgG-AF488,AF,Control_647nm,Argo550,"
    "Autofluorescence_488nm,07_Blank_Argo550,Opal 520,Alexa Fluor 488,blank_Cy3_cyc15,Blank2a,"
    "Sample AF,Isotype control,Cy5_blank,Na,Au,Ca40,Xe131,80ArAr,190BCKG,Pr141Di,Background,"
    "Blank_mean,IgG1 isotype,No stain",
    "antibody": "AFP,DNA-PK,DNAJB1,DAPK1,CD4 Cy7,A20,BGN,IgG,HH3,AR,04_CD45_Argo515,RAF1,CAF1,"
    "ER,PR,Rb,CA9,C3,P53,CD138,4-1BB,53BP1,Na/K ATPase,CD3_Er170,APC,5hmC,"
    "C,Cy5-CD3,Total ERK",
}
KINDS = {kind: names.split(",") for kind, names in KINDS.items()}


@pytest.mark.parametrize(("kind", "name"), [(k, n) for k, some in KINDS.items() for n in some])
def test_a_channel_is_known_by_its_name(kind, name):
    assert [channel.kind for channel in classify(["DNA1", name])] == ["nuclear", kind]


def test_a_histone_is_the_nuclear_stain_where_there_is_no_dye():
    assert [c.kind for c in classify(["H3K27me3", "HH3"])] == ["antibody", "nuclear"]


def test_dyes_stand_for_antibodies_where_no_channel_names_one():
    channels = classify(["DAPI", "Opal 520", "Opal 570", "Autofluorescence"])
    assert [c.kind for c in channels] == ["nuclear", "antibody", "antibody", "blank"]


@pytest.mark.parametrize(
    ("header", "chosen", "new"),
    [
        ("DNA_nucleiMask CD3_nucleiMask CD3_cellMask", "DNA_nucleiMask CD3_cellMask", None),
        (
            "DNA_cellRingMask CD3_cellRingMask DNA_cellMask CD3_cellMask",
            "DNA_cellMask CD3_cellMask",
            "N_cellMask",
        ),
        (
            "DNA_nucleiMask CD3_cellMask CD8_cellMask",
            "DNA_nucleiMask CD3_cellMask CD8_cellMask",
            "N_cellMask",
        ),
        ("DNA CD3 DNA_nuclear CD3_nuclear", "DNA CD3", "N"),
        ("DNA_max DNA_mean CD3_max CD3_median CD3_mean", "DNA_mean CD3_mean", "N_mean"),
        ("Nucleus_DNA Cell_DNA Nucleus_CD3 Cell_CD3", "Cell_DNA Cell_CD3", "Cell_N"),
        ("DNA CD3 CD8 DNA_zscore CD3_zscore CD8_zscore", "DNA CD3 CD8", "N"),
        ("DNA ERK S6 ERK_pT202 S6_pS235", "DNA ERK S6 ERK_pT202 S6_pS235", "N"),
        (
            "DNA_intensity_mean DNA_intensity_max CD3_intensity_mean CD3_intensity_max",
            "DNA_intensity_mean CD3_intensity_mean",
            "N_intensity_mean",
        ),
        ("DNA ID2 Bcl-X H2A.X Tau_total leiden UMAP_1", "DNA ID2 Bcl-X H2A.X Tau_total", "N"),
    ],
)
def test_each_marker_has_one_column(header, chosen, new):
    columns = Columns.of(["CellID", *header.split(), "X_centroid", "Y_centroid"], "t")
    assert [columns.named[marker] for marker in columns.markers] == chosen.split()
    assert columns.markers[0] == "DNA"
    assert new in (None, columns.column_for("N"))


QUPATH, INFORM = "Centroid X µm,Centroid Y µm", "Cell X Position,Cell Y Position"


@pytest.mark.parametrize(
    ("others", "layouts"),
    [
        ("Centroid.X.um,Centroid.Y.um", "{}..Nucleus..Mean,{}..Cell..Std.Dev.,{}..Cell..Mean"),
        ("Centroid.X.µm,Centroid.Y.µm", "Smoothed..25.µm..Cell..{}.mean,Cell..{}.mean"),
        ("Centroid X Âµm,Centroid Y Âµm", "Cell: {}: Median,Cell: {}: Mean"),
        (f"{QUPATH},Perimeter µm,Detection probability", "{}"),
        (QUPATH, "Cluster mean: Cell: {} mean,Nucleus: {} (C2) mean,Cell: {} (C2) mean"),
        (QUPATH, "ROI: 2.00 µm per pixel: {}: Mean"),
        ("Image,Object ID", "Nucleus: {} range,{}: Cell: Std.Dev.,{}: Cell: Mean"),
        ("XMin,XMax,YMin,YMax", "{} Present,{} Area (µm²),{} Average Intensity"),
        ("XMin,XMax,YMin,YMax", "{} Positive,{} Cytoplasm Intensity,{} Nucleus Intensity"),
        (INFORM.replace("on", "on (microns)"), "Entire Cell {} (PPD520) Mean"),
        ("X_centroid,Y_centroid,cluster_id", "{}"),
        ("cell_id,tile_num,x,y,z,x_tile,y_tile,size", "{}"),
    ],
)
def test_other_versions_of_an_export(others, layouts):
    markers, layouts = ["DAPI", "CD3", "HLA-DR"], layouts.split(",")
    header = others.split(",") + [layout.format(m) for m in markers for layout in layouts]
    columns = Columns.of(header, "t")
    assert (columns.markers, columns.unexplained) == (markers, [])
    assert columns.named["CD3"] == layouts[-1].format("CD3")


@pytest.mark.parametrize("name", ["04_CD3_Argo515", "Er170-CD3", "CD3_mean", "CD3 (Opal 520)"])
def test_an_antibody_is_found_whatever_its_dye(name):
    assert names.match(["CD3"], [name, "CD31", "CD3_2"], "t") == {"CD3": name}
    assert names.match([name], ["CD3", "CD31"], "t") == {name: "CD3"}


def test_a_channel_that_a_sheet_repeats_is_one():
    sheet = pd.DataFrame(
        {"channel_number": [1, 2, 2, 3], "marker_name": ["DNA", "CD3", "CD3", "DNA"]}
    )
    assert MarkerSheet.read(sheet.assign(exposure=range(4))).markers == ["DNA_1", "CD3", "DNA_2"]


def test_rounds_follow_the_repeated_nuclear_stain():
    channels = classify(["DNA1", "CD3", "CD4", "DNA2", "CD8", "CD20"])
    assert [(c.round, c.filter) for c in channels[3:]] == [(2, "1"), (2, "2"), (2, "3")]


def test_a_round_that_does_not_list_its_nuclear_stain_keeps_a_place_for_it():
    channels = classify(["DAPI", "CD3", "CD4", "CD8", "CD20"], list("11122"))
    assert [c.filter for c in channels] == list("12323")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sheet", "rows", "antibodies", "rounds"),
    [
        ("backsub", 37, 36, 1),
        ("byte-order-mark", 16, 9, 4),
        ("cycle-column", 4, 3, 4),
        ("galaxy", 36, 25, 9),
        ("nf-core", 12, 9, 3),
        ("no-header", 15, 7, 3),
        ("round-column-crlf", 2, 1, 1),
    ],
)
def test_real_marker_sheets(sheet, rows, antibodies, rounds, data):
    read = MarkerSheet.read(data / "marker-sheets" / f"{sheet}.csv")
    channels = classify(read.markers, read.column("cycle_number"), read.column("filter"))
    assert len({channel.name for channel in channels}) == rows
    assert sum(channel.kind == "antibody" for channel in channels) == antibodies
    assert (channels[0].kind, channels[-1].round) == ("nuclear", rounds)


def test_extra_measurements_are_never_markers():
    header = (
        "CellID DNA CD3 CD3_intensity_median DNA_gini_index perimeter X_centroid Y_centroid kmeans"
    )
    columns = Columns.of(header.split(), "t")
    assert (columns.markers, columns.insert_at) == (["DNA", "CD3"], 6)


def test_older_tables_swap_x_and_y_and_name_the_mask():
    header = "CellID DNA_cellMask CD3_cellMask X_position Y_position Area CD3_nucleiMask"
    columns = Columns.of(header.split(), "t")
    assert (columns.markers, columns.suffix) == (["DNA", "CD3"], "_cellMask")
    assert columns.positions == (["Y_position"], ["X_position"])


def test_names_match_across_case_and_punctuation_when_one_fits():
    assert names.require(["alpha_SMA", "KI67"], ["Ki-67", "alpha-SMA"], "t") == [
        "alpha-SMA",
        "Ki-67",
    ]
    with pytest.raises(InputError, match=r"CD8 \(nearest: CD8a"):
        names.require(["CD8"], ["CD8a", "SMA"], "t")
    with pytest.raises(InputError, match="could be CD-11 or CD1_1"):
        names.require(["cd11"], ["CD-11", "CD1_1"], "t")


def small_project(folder, sheet, columns="DNA,CD3,CD8", channels=None):
    (folder / "quantification").mkdir()
    (folder / "quantification/s.csv").write_text(
        f"CellID,{columns},X_centroid,Y_centroid\n3,1,2,3,4,5"
    )
    (folder / "markers.csv").write_text("\n".join(["marker_name", *sheet.split()]))
    if channels:
        (folder / "registration").mkdir()
        metadata = {"axes": "CYX", "Channel": {"Name": channels.split()}}
        image = np.zeros((3, 64, 80), np.uint16)
        tifffile.imwrite(
            folder / "registration/s.ome.tif", image, photometric="minisblack", metadata=metadata
        )
    (source,) = open_project(folder).sources
    source.require_every_listed_marker()
    return source.channels


@pytest.mark.parametrize("sheet", ["DNA CD3", "DNA CD3 CD8 CD4"])
@pytest.mark.parametrize(("channels", "other"), [(None, "s.csv"), ("DNA CD3 CD8", "s.ome.tif")])
def test_a_sheet_of_the_wrong_length_gives_both_counts_and_files(sheet, channels, other, tmp_path):
    with pytest.raises(InputError, match=f"markers.csv lists {len(sheet.split())} .*{other} has 3"):
        small_project(tmp_path, sheet, channels=channels)


def test_a_repeated_name_is_paired_by_position(tmp_path):
    channels = small_project(tmp_path, "DNA CD3 DNA", "DNA_1,CD3,DNA_2")
    assert [(c.name, c.kind) for c in channels][::2] == [("DNA_1", "nuclear"), ("DNA_2", "repeat")]


def test_an_image_in_another_order_shows_both(tmp_path):
    with pytest.raises(InputError, match=r"DNA, CD8, CD3, but .* DNA, CD3, CD8"):
        small_project(tmp_path, "DNA CD3 CD8", channels="DNA CD8 CD3")
