"""Drives the HTML report in Chromium."""

import csv
import random
from pathlib import Path
from urllib.parse import urlencode

import pytest
import synthetic
from conftest import ROOT, Driver
from playwright.sync_api import Page, expect
from synthetic import AWKWARD, FAST_KERNEL, LOST_MEMBER, SLOW_CASE

expect.set_options(timeout=30_000)

# Opens each tab, and from each view the first link of every other kind that it has.
TOUR = """async () => {
  const settled = async () => {
    do await new Promise((done) => setTimeout(done, 10));
    while (document.querySelector("[aria-busy]") || !document.querySelector("main").dataset.view);
  };
  const seen = {};
  const queue = new Map([["decision", "#view=decision"]]);
  for (const [view, link] of queue) {
    if (location.hash !== link) {
      location.hash = link;
      await new Promise((done) => addEventListener("hashchange", done, { once: true }));
    }
    await settled();
    const main = document.querySelector("main");
    seen[view] = {
      text: main.textContent,
      overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
      markup: document.querySelectorAll("body img, body b, .chart tspan[style]").length,
    };
    for (const { hash } of document.querySelectorAll("a[href^='#']")) {
      const name = new URLSearchParams(hash.slice(1)).get("view");
      if (!queue.has(name)) queue.set(name, hash);
    }
  }
  return seen;
}"""

PAGE_ADVICE = """async (fragment) => {
  history.replaceState(null, "", fragment);
  const advice = (await import("report/limits.js")).currentAdvice();
  return {
    ship: advice.ship?.cell.id ?? null,
    headline: advice.headline,
    reasons: advice.reasons,
    avoid: advice.avoid,
    best_links: advice.bestLinks,
    frontier: advice.frontier.map(({ cell }) => cell.id),
    obstacles: advice.assessed.map((each) => each.obstacles),
  };
}"""


@pytest.fixture(scope="module")
def example(driver: Driver) -> str:
    return driver.page(synthetic.example())


def exported(page: Page, table: str) -> list[list[str]]:
    with page.expect_download() as download:
        page.locator(f"#table-{table}").get_by_text("Export CSV").click()
    with Path(download.value.path()).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_the_recommendation_follows_the_limits_and_a_link_keeps_them(page: Page, example: str) -> None:
    page.goto(example)
    headline, budget = page.locator("#headline"), page.get_by_label("Size budget")
    expect(headline).to_have_text("Ship cudnn 8.0.5, link minimal")
    budget.fill("800 MB")
    expect(headline).to_have_text("Ship cudnn 8.9.7, link minimal")
    # The smallest build is 562 MB, which is 536 MiB.
    budget.fill("540 MiB")
    expect(headline).to_have_text("Ship cudnn 8.0.5, link minimal")
    budget.fill("540 MB")
    expect(headline).to_have_text("No build meets the limits")
    budget.fill("800")
    budget.press("Enter")
    expect(page.get_by_text("Not applied")).to_be_visible()
    expect(headline).to_have_text("No build meets the limits")

    page.get_by_role("button", name="100 MiB").click()
    expect(page.locator("#reasons")).to_contain_text("337.2 MB compressed, 232.3 MB over the budget")
    budget.fill("")
    page.locator("#limit-targets").press("Enter")
    page.get_by_label("sm_80").press("Space")
    expect(headline).to_have_text("Ship cudnn 8.0.5, link static")

    page.get_by_role("link", name="Matrix", exact=True).press("Enter")
    page.reload()
    expect(page.locator(".tile", has_text="ship")).to_have_attribute("title", "cudnn 8.0.5, link static")


def test_a_slow_case_leads_to_its_lost_kernel(page: Page, example: str) -> None:
    page.goto(example + "#view=speed")
    page.locator("#table-cases tr", has_text=SLOW_CASE).locator(".slower").first.click()
    expect(page.locator("h2")).to_contain_text(SLOW_CASE)
    expect(page.locator("main")).to_contain_text("Cost: +160.0 kB")
    expect(page.locator("#table-cell-kernels")).to_contain_text("dgrad_alg1_engine")
    expect(page.locator("#table-baseline-kernels tr", has_text=FAST_KERNEL)).to_contain_text(
        "lost in this cell"
    )
    page.get_by_role("link", name="See the lost kernel").click()
    rows = page.locator("#table-kernels tbody tr")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text(FAST_KERNEL)
    expect(rows).to_contain_text(LOST_MEMBER)
    page.go_back()
    expect(page.locator("h2")).to_contain_text(SLOW_CASE)


def test_tables_search_sort_and_export_what_matches(page: Page, example: str) -> None:
    page.goto(example + "#view=kernels&cell=8.0.5_static")
    table = page.locator("#table-kernels")
    table.get_by_role("searchbox").fill("INT8 igemm")
    expect(table.get_by_role("status")).to_have_text("70 of 72 rows, 25 shown")
    table.get_by_role("button", name="Kernel").dblclick()
    page.reload()
    expect(table.locator("tbody td").first).to_have_text("turing_igemm_69")
    header, *rows = exported(page, "kernels")
    assert header[:2] == ["Kernel", "GPU"]
    assert [row[0] for row in rows] == [f"turing_igemm_{i}" for i in reversed(range(70))]

    page.get_by_role("link", name="Size").click()
    sizes = {row[0]: row[1:4] for row in exported(page, "size")}
    assert sizes["cudnn 8.0.5, link static"] == ["560000000", "336000000", "-641000000"]

    page.goto(example + "#view=case&cell=gone")
    expect(page.locator("main")).to_contain_text("These results have no cell 'gone'.")


def random_limits(rng: random.Random) -> tuple[list[str], str]:
    """The same limits as flags and as a link's fragment."""
    budget = rng.choice(["", "200MB", "600.2MB", "700MiB", "1GiB"])
    gpus = rng.sample([*synthetic.SMS, "sm_89", "sm_100"], rng.choice([0, 1, 1, 3]))
    shared = {
        "measure": rng.choice(["shipped", "deflated"]),
        "slowdown": rng.choice(["0%", "0.5%", "5%", "40%"]),
        "case-slowdown": rng.choice(["25%", "500%"]),
    }
    flags = [f"--{name}={value}" for name, value in shared.items()]
    query: dict[str, str | list[str]] = {**shared}
    if budget:
        flags.append(f"--size-budget={budget}")
        query["budget"] = budget
    if rng.random() < 0.8:
        flags.append("--gpu=" + (",".join(gpus) or "all"))
        query["targets"] = gpus or ""
    if rng.random() < 0.3:
        query["only.link"] = rng.sample(["dynamic", "static", "minimal"], 2)
        flags += [f"--only=link={link}" for link in query["only.link"]]
    return flags, "#" + urlencode(query, doseq=True)


def test_the_page_and_the_terminal_give_the_same_recommendation(page: Page, driver: Driver) -> None:
    rng = random.Random(7)
    headlines = set()
    for seed in range(8):
        results = driver.saved(synthetic.varied(seed))
        page.goto(driver.page(results) + "#view=matrix")
        for _ in range(10):
            flags, fragment = random_limits(rng)
            advice = driver.advice(results, *flags)
            expected = {
                name: advice.get(name)
                for name in ("ship", "headline", "reasons", "avoid", "frontier", "best_links")
            }
            expected["obstacles"] = [cell["obstacles"] for cell in advice["cells"]]
            assert page.evaluate(PAGE_ADVICE, fragment) == expected, (seed, flags)
            headlines.add(advice["headline"])
    assert len(headlines) > 5


def test_the_page_opens_with_the_limits_of_the_command(page: Page, driver: Driver) -> None:
    page.goto(driver.page(synthetic.example(), "--size-budget=pypi-max", "--gpu=T4", "--only=cudnn=8.0.5"))
    expect(page.get_by_label("Size budget")).to_have_value("1 GiB")
    expect(page.locator("#limit-targets")).to_contain_text("sm_75")
    expect(page.locator("#headline")).to_have_text("Ship cudnn 8.0.5, link minimal")


def test_names_stay_text_in_every_view_and_fit_a_phone(page: Page, driver: Driver) -> None:
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(driver.page(synthetic.awkwardly_named()))
    views = page.evaluate(TOUR)
    assert len(views) == 10
    for name, view in views.items():
        assert AWKWARD in view["text"], name
        assert "cannot be shown" not in view["text"], name
        assert (view["markup"], view["overflow"]) == (0, 0), name
    expect(page.locator("h1")).to_have_text(f"matrix {AWKWARD} example")
    page.get_by_role("link", name="Speed", exact=True).click()
    assert exported(page, "cases")[1][0] == f"'{AWKWARD} conv0-fwd"


def test_without_timings_there_is_no_claim_about_speed(page: Page, driver: Driver) -> None:
    page.goto(driver.page(synthetic.example(timed=False)))
    views = page.evaluate(TOUR)
    assert "What each choice costs" in views["decision"]["text"]
    assert "Its speed was not measured." in views["decision"]["text"]
    assert "slower" not in views["decision"]["text"]
    assert "no GPU was found" in views["speed"]["text"]


def test_the_first_screen_says_what_is_missing_and_what_each_choice_costs(page: Page, driver: Driver) -> None:
    page.goto(driver.page(ROOT / "reports/cuda11"))
    gaps = page.locator(".area-gaps li")
    expect(gaps).to_contain_text(
        ["not timed every build: no NVIDIA GPU", "not built 18 cells", "not built 6 cells"]
    )
    expect(gaps.last).to_be_in_viewport()
    row = page.locator(".costs tr", has_text="11.8 · 9.10.1").locator("td")
    expect(row).to_have_text(["★ 1.35 GB", "+551.9 MB 642 lost", "+640.8 MB", "+553.6 MB"])
    page.get_by_role("link", name="Size", exact=True).click()
    expect(page.locator(".figure").first).to_have_text("966.5 MBsmallest: 11.2 · 9.10.1 · dynamic")


@pytest.mark.parametrize("kind", ["format 1", "own project", "no cells"])
def test_every_view_opens(page: Page, driver: Driver, kind: str) -> None:
    results = {
        "format 1": ROOT / "tests/data/results-1.json",
        "own project": synthetic.own_project(),
        "no cells": {"format": 1, "cells": []},
    }
    page.goto(driver.page(results[kind]))
    views = page.evaluate(TOUR)
    assert len(views) >= 6
    for name, view in views.items():
        assert not [
            word for word in ("cannot be shown", "undefined", "NaN", "[object") if word in view["text"]
        ], name
