"""Drives the report's History tab in Chromium."""

import copy
import os
import subprocess

import synthetic
from conftest import ROOT, Driver
from playwright.sync_api import Page, expect


def test_a_step_leads_to_its_chart_and_names_what_changed(page: Page, driver: Driver) -> None:
    history, first = driver.folder / "history.sqlite", synthetic.example()
    command = [os.environ.get("MATRIX", ROOT / "build/bin/matrix"), "history", history]
    for day in range(1, 9):
        night = copy.deepcopy(first) | {"created": f"2027-01-0{day}T03:00:00Z"}
        run = night["cells"][1]["timings"][0]
        if day >= 5:
            run["gpu"]["driver"] = "<b>590</b>"
            case = run["cases"][2]
            case["samples_us"] = [[1.1 * time for time in times] for times in case["samples_us"]]
        command += ["--add", driver.saved(night)]
    subprocess.run(command, check=True, capture_output=True)

    page.goto(driver.page(night, "--history", history))
    page.get_by_role("link", name="History").click()
    rows = page.locator("#table-steps tbody tr")
    expect(rows).to_have_count(1, timeout=30_000)
    expect(rows).to_contain_text("2027-01-05 03:00")
    expect(rows).to_contain_text("driver 580.65.06 → <b>590</b>")
    rows.get_by_role("link").click()
    expect(page.get_by_role("heading", name="Time of conv2-fwd on Tesla T4")).to_be_visible()
    expect(page.locator(".scatterlayer .point")).to_have_count(8, timeout=30_000)
    expect(page.locator(".shapelayer path")).to_have_count(1)

    page.set_viewport_size({"width": 390, "height": 800})
    page.reload()
    expect(page.locator(".scatterlayer .point")).to_have_count(8, timeout=30_000)
    plot = page.locator(".nsewdrag").bounding_box()
    assert 200 < plot["width"] < 390 - plot["x"]
