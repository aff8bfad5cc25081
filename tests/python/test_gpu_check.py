"""How scripts/gpu-check judges programs that pass, fail, crash, hang or run out of time."""

import importlib
import json
import os
import sys
import time
from types import SimpleNamespace

import pytest
from support import ROOT

# A case does what its name says. The first flag is what the program does when they are over.
MOCK = """
import os, sys, time
ending, names, *cases = sys.argv[1:]
if cases == ["--list"]:
    sys.exit(print(names.replace(",", "\\n")))
for case in cases if ending != "nothing" else []:
    print("[ RUN      ]", case, flush=True)
    if case == "crash": os.abort()
    if case == "hang": time.sleep(600)
    if case == "measure": print('[ FIGURES  ] {"ms": 1.5}')
    print({"fail": "[  FAILED  ]", "skip": "[  SKIPPED ]"}.get(case, "[       OK ]"), case)
print("[  FAILED  ] a summary, which is no verdict", flush=True)
sys.exit(int(ending == "error" or "fail" in cases))
"""
WHOLE = "(the whole program)"


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(ROOT / "tests")])
    programs, runner = (importlib.import_module(f"gpu_check.{n}") for n in ["programs", "runner"])
    (tmp_path / "mock.py").write_text(MOCK)
    env = {**os.environ, "PYTHONPATH": str(ROOT / "tests"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    def step(cases, ending="well", name="mock", **options):
        program = programs.Script(tmp_path / "mock.py", [ending, cases], ("",))
        return runner.Step(name, program, env, **options)

    def start(resumes=False, bundle="a", **options):
        results = runner.Results(tmp_path / "run.jsonl", bundle, resumes)
        return runner.Runner(results, tmp_path / "run.log", time.monotonic() + 600, **options)

    def run(*steps, **options):
        started = start(**options)
        list(started.run(list(steps)))
        return started.results

    def of_pytest(path):
        return runner.Step("pytest", programs.Pytest(path), env)

    return SimpleNamespace(
        step=step, start=start, run=run, of_pytest=of_pytest, Error=runner.CheckError
    )


def verdicts(results):
    return {case: each.verdict for (_, case), each in results.by_case.items()}


def test_each_case_gets_its_own_verdict_and_a_crash_costs_no_other(check, tmp_path):
    results = check.run(check.step("pass,fail,skip,crash,measure"))
    lines = [json.loads(line) for line in (tmp_path / "run.jsonl").read_text().splitlines()]
    assert [(line["case"], line["verdict"]) for line in lines] == [
        ("pass", "passed"),
        ("fail", "failed"),
        ("skip", "skipped"),
        ("crash", "failed"),
        ("measure", "passed"),
    ]
    assert "Aborted" in lines[3]["note"] and lines[4]["figures"] == {"ms": 1.5}
    assert results.exit_status() == 1
    assert "| measure | 1.5 |" in results.summary()
    assert "| mock | 2 | 2 | 1 | 0 |" in results.summary()


def test_a_case_that_hangs_fails_and_the_rest_go_on(check):
    results = check.run(check.step("hang,pass"), stall_seconds=3)
    assert verdicts(results) == {"hang": "failed", "pass": "passed"}


def test_a_program_fails_if_it_runs_nothing_or_ends_badly(check, tmp_path):
    assert verdicts(check.run(check.step("pass", "nothing"))) == {"pass": "failed"}
    (tmp_path / "run.jsonl").unlink()
    assert verdicts(check.run(check.step("pass", "error"))) == {"pass": "passed", WHOLE: "failed"}


@pytest.mark.parametrize(
    ("tool", "cases", "ending", "verdict"),
    [
        ("env", "pass,measure", "well", "passed"),
        ("env", "pass", "error", "failed"),
        ("env", "pass,skip", "well", "failed"),
        ("true", "pass", "well", "failed"),
        ("no-such-tool", "pass", "well", "failed"),
    ],
)
def test_a_tool_must_end_well_and_run_every_case(check, tool, cases, ending, verdict):
    assert verdicts(check.run(check.step(cases, ending, tool=[tool]))) == {WHOLE: verdict}


def test_a_step_that_matches_nothing_stops_the_run_before_it_begins(check, tmp_path):
    empty = check.step("pass", name="empty")
    empty.program.prefixes = ("other",)
    with pytest.raises(check.Error, match="empty matches no case"):
        check.run(check.step("pass"), empty)
    assert not (tmp_path / "run.jsonl").exists()


def test_what_the_deadline_cuts_off_is_not_reached_and_is_all_that_a_resumption_runs(
    check, tmp_path
):
    steps = [check.step("pass"), check.step("measure,skip", name="later")]
    first = check.start()
    for _ in first.run(steps):
        first.deadline = 0
    assert verdicts(first.results) == {"pass": "passed"} | dict.fromkeys(
        ["measure", "skip"], "not reached"
    )
    assert first.results.exit_status() == 3
    assert check.run(*steps, resumes=True).exit_status() == 0
    assert (tmp_path / "run.log").read_text().count("[ RUN      ]") == 3


def test_a_case_that_is_running_at_the_deadline_has_not_failed(check):
    runner = check.start()
    runner.deadline = time.monotonic() + 1
    list(runner.run([check.step("hang")]))
    assert verdicts(runner.results) == {"hang": "not reached"}


def test_results_are_neither_overwritten_nor_mixed_with_another_bundles(check):
    with pytest.raises(check.Error, match="nothing to resume"):
        check.start(resumes=True)
    check.run(check.step("pass"))
    with pytest.raises(check.Error, match="pass --resume"):
        check.start()
    with pytest.raises(check.Error, match="another bundle"):
        check.start(resumes=True, bundle="b")


def test_pytests_cases_are_judged_with_their_fixtures(check, tmp_path):
    (path := tmp_path / "test_mock.py").write_text(
        "import pytest\n"
        "@pytest.fixture\n"
        "def breaks_late():\n"
        "    yield\n"
        "    raise RuntimeError\n"
        "@pytest.mark.parametrize('word', ['a b', 'c'])\n"
        "def test_word(word): assert word == 'a b'\n"
        "def test_skip(): pytest.skip()\n"
        "def test_late(breaks_late): pass\n"
    )
    assert verdicts(check.run(check.of_pytest(path))) == {
        "test_word[a b]": "passed",
        "test_word[c]": "failed",
        "test_skip": "skipped",
        "test_late": "failed",
    }
