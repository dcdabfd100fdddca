"""Take docs/pictures/*.png from the reports. Give the folder in which the tutorial was run."""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

PICTURES = Path(__file__).parents[1] / "docs/pictures"
WIDTH = 960
COHORTS = "h2:has-text('cohort')"
# Each picture's report, and its first and last elements.
PARTS = {
    "design": ("design", ".step", ".box:has-text('Stain these') + .scroll"),
    "cohorts": ("design", COHORTS, f"{COHORTS} ~ .scroll tr:nth-child(6)"),
    "impute": ("imputed", ".key", ".grid tbody tr:nth-child(6)"),
    "compare": ("comparison", ".step", "tbody tr:nth-child(5)"),
}

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": WIDTH, "height": 900})
    for name, (report, *ends) in PARTS.items():
        page.goto(Path(sys.argv[1], report, "report.html").resolve().as_uri())
        first, last = (page.locator(end).first.bounding_box() for end in ends)
        top, bottom = first["y"] - 8, last["y"] + last["height"]
        clip = {"x": 0, "y": top, "width": WIDTH, "height": bottom - top}
        shot = Image.open(io.BytesIO(page.screenshot(full_page=True, clip=clip)))
        shot.quantize(64, Image.Quantize.MAXCOVERAGE).save(PICTURES / f"{name}.png", optimize=True)
