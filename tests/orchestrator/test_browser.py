"""The report and the MLflow UI, driven in Chromium. SCREENSHOTS=DIR keeps a picture of each."""

import os
import shutil
from pathlib import Path

import pytest

from tests.clusters.helpers import listening
from tests.orchestrator.helpers import TINY, skelopt, start, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.isolated]


def test_the_report_renders_offline_and_arms_can_be_compared_in_mlflow(tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    pictures = Path(os.environ.get("SCREENSHOTS", tmp_path))
    (tmp_path / "tiny.yaml").write_text(TINY)
    skelopt("sweep", "ratio-study" if "SCREENSHOTS" in os.environ else "tiny.yaml", cwd=tmp_path)
    report = Path(skelopt("report", cwd=tmp_path).stdout.strip())
    server = start("ui", "--no-browser", cwd=tmp_path)
    with playwright.sync_playwright() as driver:
        page, requests = (
            driver.chromium.launch(executable_path=chromium).new_page(viewport={"width": 1300, "height": 1650}),
            [],
        )
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
        assert page.evaluate(
            "document.images.length > 3 && [...document.images].every(image => image.naturalWidth > 0)"
        )
        page.screenshot(path=pictures / "report.png")

        page.set_viewport_size({"width": 1500, "height": 900})
        page.goto(next(line for line in server.stderr if "http" in line).split()[3])
        for ratio in (0, 2 if "SCREENSHOTS" not in os.environ else 7):
            row = page.locator(".ag-pinned-left-cols-container .ag-row", has_text=f"synthetic ratio={ratio}")
            row.locator("input[type=checkbox]").first.check()
        page.get_by_role("button", name="Compare", exact=True).click()
        page.get_by_text("Comparing 2 Runs").wait_for()
        page.get_by_text("accuracy.rotated.low").first.scroll_into_view_if_needed()
        page.screenshot(path=pictures / "mlflow.png", clip={"x": 0, "y": 0, "width": 1115, "height": 530})
    server.terminate()
    server.wait()
    wait_until(lambda: not listening(5000), 10)
