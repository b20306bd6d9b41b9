"""`matrix report`: the decision, the forms for other programs, and merging."""

import csv
import io
import json
import math
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pytest
import synthetic
from conftest import ROOT, Driver
from markdown_it import MarkdownIt
from synthetic import AWKWARD, SLOW_CASE, Json


def cell_of(results: Json, name: str) -> Json:
    return next(cell for cell in results["cells"] if cell["id"] == name)


def csv_rows(text: str) -> list[dict[str, str]]:
    return list(csv.DictReader(io.StringIO(text, newline="")))


@pytest.mark.parametrize(
    ("flags", "ship"),
    [
        ("", "8.0.5_minimal"),
        ("--slowdown=2%", "8.9.7_minimal"),
        ("--size-budget=800MB", "8.9.7_minimal"),
        ("--size-budget=562MB", "8.0.5_minimal"),
        ("--size-budget=561999999", None),
        ("--size-budget=400MB --measure=deflated", "8.0.5_minimal"),
        ("--size-budget=pypi", None),
        ("--gpu=A100", "8.0.5_static"),
        ("--gpu=A100,T4", "8.0.5_minimal"),
        ("--gpu=B200", None),
        ("--only=link=dynamic", "8.0.5_dynamic"),
        ("--only=Link=Dynamic", "8.0.5_dynamic"),
    ],
)
def test_limits_decide_what_ships(driver: Driver, flags: str, ship: str | None) -> None:
    assert driver.advice(synthetic.example(), *flags.split()).get("ship") == ship


@pytest.mark.parametrize(
    ("choice", "obstacle"),
    [("link=miscompiled", "wrong-values"), ("cudnn=9.10", "not-built")],
)
def test_no_limit_lifts_a_fault(driver: Driver, choice: str, obstacle: str) -> None:
    advice = driver.advice(synthetic.example(), "--only", choice, "--slowdown=900%", "--case-slowdown=900%")
    assert "ship" not in advice
    assert advice["frontier"] == []
    assert advice["cells"][0]["obstacles"] == [obstacle]


def test_what_was_not_measured_never_passes_for_measured(driver: Driver) -> None:
    results = synthetic.example()
    del cell_of(results, "8.0.5_minimal")["coverage"]
    for case in cell_of(results, "8.9.7_minimal")["timings"][0]["cases"]:
        case["samples_us"] = [[case["median_us"] * factor] for factor in (0.97, 1, 1.03)]
    cell_of(results, "8.9.7_whole-archive")["timings"][1]["cases"].pop()
    advice = driver.advice(results)
    assert cell_of(advice, "8.9.7_untimed")["obstacles"] == ["not-timed"]
    assert cell_of(advice, "8.0.5_minimal")["obstacles"] == ["no-coverage"]
    assert cell_of(advice, "8.9.7_minimal")["obstacles"] == ["noisy"]
    assert cell_of(advice, "8.9.7_whole-archive")["obstacles"] == ["broken-cases"]
    assert "Its speed was not measured." in driver.advice(results, "--only=link=untimed")["reasons"]


def test_the_reasons_say_what_the_choice_gives_up(driver: Driver) -> None:
    results = synthetic.example()
    del cell_of(results, "8.0.5_minimal")["coverage"]["libraries"][0]["by_sm"]["sm_90"]
    reasons = driver.advice(results, "--gpu=T4")["reasons"]
    assert "Unlike some other builds, it lacks code for H100 (sm_90)." in reasons
    assert reasons[-1] == "The next smallest (cudnn 8.9.7, link minimal) adds 140.0 MB."
    assert driver.advice(results, "--gpu=T4", "--measure=deflated")["reasons"][-1].endswith(
        "84.0 MB compressed."
    )
    reasons = driver.advice(results, "--gpu=T4", "--size-budget=1GB")["reasons"]
    assert (
        reasons[-1] == "The smallest (cudnn 8.0.5, link minimal) would save 140.0 MB, and takes 4.0% longer."
    )


def test_a_target_with_a_suffix_is_the_gpu_that_runs_it(driver: Driver) -> None:
    results = synthetic.example() | {"gpus": ["sm_80", "sm_90a"]}
    for cell in results["cells"]:
        for run in cell.get("timings", [])[:1]:
            run["gpu"] = {"name": "H100", "sm": "sm_90"}
    assert sorted(driver.advice(results)["references"]) == ["H100", "NVIDIA A100"]


def test_a_dropped_toolkit_library_is_not_called_cudnns(driver: Driver) -> None:
    results = synthetic.example()
    cell_of(results, "8.0.5_minimal")["link"]["drop"] = ["heuristic", "nvrtc"]
    assert "It ships without nvrtc and cuDNN's heuristic." in driver.advice(results)["reasons"]


def test_an_interval_across_baselines_comes_from_the_spread_between_processes(driver: Driver) -> None:
    results = synthetic.example()
    for name, times in (("8.9.7_dynamic", [100, 100, 100]), ("8.0.5_dynamic", [198, 200, 200 / 0.99])):
        for case in cell_of(results, name)["timings"][0]["cases"]:
            case |= {"median_us": times[1], "samples_us": [[time] * 50 for time in times]}
    time = cell_of(driver.advice(results, "--gpu=T4"), "8.0.5_dynamic")["time"]
    # Student's t for 99% and two degrees of freedom is 9.925.
    spread = math.exp(9.925 * math.log(1 / 0.99) / math.sqrt(3))
    assert (time["low"], time["ratio"], time["high"]) == pytest.approx((2 / spread, 2, 2 * spread), rel=1e-4)


def test_the_frontier_ignores_differences_within_the_noise(driver: Driver) -> None:
    assert driver.advice(synthetic.example())["frontier"] == [
        "8.0.5_static",
        "8.0.5_minimal",
        "8.9.7_minimal",
    ]


def test_a_build_to_avoid_gets_one_entry_with_all_its_problems(driver: Driver) -> None:
    wrong, slow = driver.advice(synthetic.example())["avoid"]
    assert wrong["cells"] == ["8.9.7_miscompiled"]
    assert (slow["subject"], slow["case_name"]) == ("link static (2 builds)", SLOW_CASE)
    assert slow["kinds"] == ["too-slow", "lost-kernels"]
    assert f"and {SLOW_CASE} takes" in slow["problem"]
    assert "Loses 72 kernels" in slow["problem"]
    assert "That costs +160.0 kB. To keep the kernels, choose link minimal (+2.0 MB); " in slow["way_out"]
    for seed in range(8):
        cells = [cell for entry in driver.advice(synthetic.varied(seed))["avoid"] for cell in entry["cells"]]
        assert len(cells) == len(set(cells))


def test_gpus_appear_by_the_names_that_were_typed(driver: Driver) -> None:
    text = driver.text(synthetic.example(), "--gpu=A30,NVIDIA GeForce RTX 4090,sm_75")
    assert "for A30 (sm_80), NVIDIA GeForce RTX 4090 (sm_89) and T4 (sm_75)" in text
    assert "for a100 (sm_80) and T4 (7.5)" in driver.text(synthetic.example(), "--gpu=a100,7.5")
    assert "for A10 (sm_86)" in driver.text(
        synthetic.example() | {"gpus": ["sm_86"], "spellings": {"gpus": {"sm_86": "A10"}}}
    )
    assert "at most 2GiB (2.15 GB) shipped" in driver.text(synthetic.example(), "--size-budget=2GiB")


@pytest.mark.parametrize(
    "run",
    sorted((Path(__file__).parents[3] / "reports").glob("*/results.json")),
    ids=lambda run: run.parent.name,
)
def test_each_published_run_opens(driver: Driver, run: Path) -> None:
    """One of them has a cell that lacks its baseline's PTX for future GPUs."""
    assert driver.advice(run)["ship"]
    assert driver.advice(run, "--gpu=all")["ship"]


def test_the_decision_comes_first_and_a_tall_table_is_summed_up(driver: Driver) -> None:
    results = Path(__file__).parents[3] / "reports/cuda11"
    lines = driver.text(results).splitlines()
    assert lines[0] == "Smallest, but not timed: cuda 11.8, cudnn 9.10.1, link dynamic"
    assert lines[2].startswith("  Ruled out: loses kernels (8 builds); no code for H100 (")
    assert f"  matrix report {results} --all  # every cell" in lines
    assert any(line.startswith("and 26 more: meets the limits (12 builds)") for line in lines)
    assert sum(line.startswith("11.") for line in lines) == 6
    assert sum(line.startswith("11.") for line in driver.text(results, "--all").splitlines()) == 32


def test_pitfalls_count_only_what_the_limits_leave_in_question(driver: Driver) -> None:
    (static,) = driver.advice(synthetic.example(), "--only=cudnn=8.0.5")["avoid"]
    assert static["subject"] == "cudnn 8.0.5, link static"
    assert static["way_out"].endswith("; link whole-archive (+320.0 MB) or link dynamic (+641.0 MB).")
    advice = driver.advice(synthetic.example(), "--gpu=A100", "--slowdown=2%")
    wrong, slow = advice["avoid"]
    assert (wrong["kinds"][0], slow["subject"]) == ("wrong-values", "cudnn 8.0.5 (4 builds)")


@pytest.mark.parametrize("form", ["text", "markdown", "junit", "csv", "cases-csv", "json", "results"])
def test_only_applies_to_every_format(driver: Driver, form: str) -> None:
    text = driver.text(synthetic.example(), f"--format={form}", "--only=cudnn=8.9")
    assert "8.9.7" in text
    assert "8.0.5" not in text


def test_limits_apply_to_junit(driver: Driver) -> None:
    def failed(*flags: str) -> list[str | None]:
        only = ("--only=cudnn=8.9.7", "--only=link=static")
        suite = ElementTree.fromstring(driver.text(synthetic.example(), "--format=junit", *only, *flags))[0]
        return [test.get("name") for test in suite if test.find("failure") is not None]

    assert failed("--slowdown=50%", "--case-slowdown=400%") == ["kernels"]
    assert failed("--gpu=A100", "--size-budget=1MB") == ["size"]


def test_names_stay_text_in_markdown(driver: Driver) -> None:
    markdown = driver.text(synthetic.awkwardly_named(), "--format=markdown")
    tokens = MarkdownIt("commonmark").enable("table").parse(markdown)
    spans = [span for token in tokens for span in token.children or []]
    assert {span.type for span in spans} == {"text", "strong_open", "strong_close"}
    assert not any("img" in token.content for token in tokens if token.type == "html_block")
    texts = [span.content for span in spans]
    assert texts[0] == f"{AWKWARD} example: Ship cudnn {AWKWARD} 8.0.5, link {AWKWARD} minimal"
    assert f"{AWKWARD} whole-archive" in texts


def test_markdown_fits_a_pull_request_comment(driver: Driver) -> None:
    markdown = driver.text(synthetic.large(600, 1, 0), "--format=markdown")
    assert len(markdown) < 65_536
    assert "more in the HTML report" in markdown


def test_names_stay_text_in_junit(driver: Driver) -> None:
    results = synthetic.awkwardly_named()
    results["cells"][-1]["reason"] = "\x1b[31m]]>\nsecond line"
    root = ElementTree.fromstring(driver.text(results, "--format=junit"))
    assert [suite.get("name") for suite in root] == [cell["id"] for cell in results["cells"]]
    failed = [test.get("name") for test in root[1] if test.find("failure") is not None]
    assert failed == [
        "kernels",
        f"{AWKWARD} {SLOW_CASE} on {AWKWARD} Tesla T4",
        f"speed on {AWKWARD} Tesla T4",
    ]
    assert root[-1][0][0].get("message") == "unavailable: \ufffd[31m]]>\nsecond line"
    assert root.get("failures") == str(len(root.findall(".//failure"))) == "8"


def test_two_findings_of_a_kind_are_two_tests_in_junit(driver: Driver) -> None:
    results = synthetic.example()
    results["cells"][0]["findings"] = [{"kind": "mixed-versions", "severity": "error"}] * 2
    suite = ElementTree.fromstring(driver.text(results, "--format=junit"))[0]
    failed = [test.get("name") for test in suite if test.find("failure") is not None]
    assert failed == ["mixed-versions", "mixed-versions (2)"]


def test_names_stay_text_in_csv_and_numbers_stay_numbers(driver: Driver) -> None:
    results = driver.saved(synthetic.awkwardly_named())
    cells = csv_rows(driver.text(results, "--format=csv"))
    assert (cells[1]["link"], cells[1]["increase_bytes"]) == (f"'{AWKWARD} static", "-641000000")
    assert (cells[-1]["shipped_bytes"], cells[-1]["lost_kernels"]) == ("", "")
    cases = csv_rows(driver.text(results, "--format=cases-csv"))
    assert cases[0]["case"] == f"'{AWKWARD} conv0-fwd"
    assert not [field for row in cells + cases for field in row.values() if field.startswith("=")]


def timed_on(place: int) -> Json:
    results = synthetic.example()
    for cell in results["cells"]:
        cell["timings"] = cell.get("timings", [])[place : place + 1]
    return results


def test_merged_gpus_and_shards_give_the_report_of_one_run(driver: Driver) -> None:
    whole = synthetic.example()
    assert driver.text(timed_on(0), timed_on(1), "--markdown") == driver.text(whole, "--markdown")
    first, second = (whole | {"cells": cells} for cells in (whole["cells"][:3], whole["cells"][3:]))
    assert driver.text(first, second, "--markdown") == driver.text(whole, "--markdown")


def test_the_later_timing_stays_with_a_notice(driver: Driver) -> None:
    later = timed_on(0) | {"created": "2027-01-01T00:00:00Z"}
    later["cells"][0]["timings"][0]["cases"][0]["median_us"] = 77
    merged = json.loads(driver.text(later, timed_on(0), "--format=results"))
    assert merged["cells"][0]["timings"][0]["cases"][0]["median_us"] == 77
    assert "9 cells timed more than once on Tesla T4" in merged["notices"][0]


def test_runs_that_differ_are_not_merged(driver: Driver) -> None:
    other = timed_on(1)
    assert "different suites" in driver.refusal(timed_on(0), other | {"suite": "mine"})
    other["cells"][1]["provenance"]["linker"] = "mold"
    assert "8.0.5_static differently (linker: GNU ld 2.40 against mold)" in driver.refusal(timed_on(0), other)


def test_bad_input_is_refused_and_nothing_is_lost(driver: Driver) -> None:
    results = driver.saved(synthetic.example())
    before = results.read_bytes()
    assert "is one of the inputs" in driver.refusal(results, "--out", results)
    assert results.read_bytes() == before
    assert "not a size" in driver.refusal(results, "--size-budget=big")
    assert "'link'" in driver.refusal(results, "--only=lnk=static")
    assert "upgrade matrix" in driver.refusal({"format": 2, "cells": []})
    assert "cells: id: expected text" in driver.refusal({"format": 1, "cells": [{"id": 1}]})
    results.write_bytes(before[:-9])
    assert results.name in driver.refusal(results)


def holds(whole: Any, part: Any) -> bool:
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return bool(whole == part)


def test_results_of_format_1_open_with_every_field(driver: Driver) -> None:
    sample = ROOT / "tests/data/results-1.json"
    assert holds(json.loads(driver.text(sample, "--format=results")), json.loads(sample.read_text()))
    assert driver.advice(sample)["ship"] == "8.0.5_minimal"
