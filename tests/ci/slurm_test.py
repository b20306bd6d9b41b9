"""`matrix run --executor slurm` on a real cluster: private-slurm.sh."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterator

import pytest
from user_project import PROCESSES, ROOT, Project, uuid, wait_until

RUN = "run m.yaml --executor slurm --out out"
QUICK = "slurm: {poll: 200ms, time: 5min, account: team}\n"


def free_ports(count: int) -> list[str]:
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [str(each.getsockname()[1]) for each in sockets]


@pytest.fixture(scope="module", autouse=True)
def cluster() -> Iterator[None]:
    path = os.environ["PATH"] + ":/usr/sbin"
    if os.geteuid() != 0 or not all(
        shutil.which(name, path=path) for name in ["slurmctld", "slurmd", "munged", "sbatch"]
    ):
        pytest.skip("needs Slurm (slurmctld, slurmd, slurm-client and munge), and root")
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        command = [ROOT / "tests/ci/private-slurm.sh", folder, *free_ports(3), "MaxArraySize=2"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as daemons:
            assert daemons.stdout.readline() == "ready\n"
            patch.setenv("SLURM_CONF", f"{folder}/slurm.conf")
            yield


def slurm(*words: str) -> str:
    return subprocess.run(words, capture_output=True, text=True, check=True, timeout=60).stdout


def jobs_of(project: Project, field: str = "%T") -> list[str]:
    """That field of each job that Slurm was ever given for the project's last run."""
    name = json.loads((project.folder / "out/slurm/ledger.json").read_text())["name"]
    lines = slurm("squeue", "--noheader", "--array", "--states=all", f"--format=%j {field}").splitlines()
    return sorted(line.split(" ", 1)[1] for line in lines if line.startswith(name))


def start_held(project: Project, jobs: int) -> subprocess.Popen[str]:
    """Gives the run once that many jobs are in the middle of their benchmarks."""
    (project.folder / "hold").touch()
    run = project.start(RUN)
    wait_until(lambda: len(project.starts()) >= jobs or run.poll() is not None)
    assert run.poll() is None, run.communicate()[0]
    return run


def test_cancelled_preempted_and_lost_jobs_are_retried(project: Project) -> None:
    project.write_matrix("slurm: {poll: 200ms, gres: 'gpu:2'}")
    run = start_held(project, 3)
    jobs = [line.split() for line in jobs_of(project, "%N %i")]
    assert [node for node, _ in jobs] == ["n1", "n1", "n2"]
    slurm("scontrol", "update", "NodeName=n2", "State=DOWN", "Reason=test")
    slurm("scancel", jobs[0][1])
    slurm(
        "sbatch", "--partition=urgent", "--nodelist=n1", "--gres=gpu:4", "--output=/dev/null", "--wrap=true"
    )
    wait_until(lambda: len(jobs_of(project)) >= 6)
    slurm("scontrol", "update", "NodeName=n2", "State=RESUME")
    (project.folder / "hold").unlink()
    output = project.finish(run)
    for ending in ["CANCELLED", "PREEMPTED", "NODE_FAIL"]:
        assert f"ended as {ending}; trying again" in output
    project.assert_timed_once("out")


def test_a_killed_run_is_resumed_without_submitting_twice(project: Project) -> None:
    project.write_matrix(QUICK)
    first = start_held(project, 3)
    assert "another matrix run is using" in project.run(RUN, status=3)
    first.kill()
    first.wait()
    second = project.start(RUN, SQUEUE_PARTITION="urgent")
    assert any("3 running" in line for line in second.stdout)
    (project.folder / "hold").unlink()
    project.finish(second)
    project.assert_timed_once("out")
    assert jobs_of(project, "%l %a %K") == ["5:00 team 0", "5:00 team 0", "5:00 team 1"]
    assert len(project.starts()) == 6 * PROCESSES
    assert len({(group, job) for group, _, _, job in project.starts()}) == 3


def test_ctrl_c_cancels_its_own_jobs_alone(project: Project) -> None:
    project.write_matrix(QUICK, groups="a")
    other = slurm("sbatch", "--parsable", "--hold", "--output=/dev/null", "--wrap=true").strip()
    run = start_held(project, 1)
    run.send_signal(signal.SIGINT)
    project.finish(run, status=130)
    wait_until(lambda: jobs_of(project) == ["CANCELLED"])
    assert slurm("squeue", "--noheader", f"--job={other}", "--format=%T") == "PENDING\n"
    slurm("scancel", other)
    (project.folder / "hold").unlink()
    project.run(RUN)
    project.assert_timed_once("out", cells=2)


def test_each_class_times_every_cell_and_a_broken_one_is_given_up(project: Project) -> None:
    project.write_matrix(
        """gates: {slowdown: 200%}
slurm:
  poll: 200ms
  retries: 1
  jobs: 1
  classes:
    first: {constraint: one, jobs: 2}
    second: {constraint: two}
    blind: {options: '--export=ALL,NO_DRIVER=1'}
    misspelt: {partition: mian}
""",
        gpu=True,
    )
    project.give_gpus(*["GPU of $SLURMD_NODENAME"] * 4)
    assert "Gates could not be evaluated" in project.run(RUN + " --check", status=1)
    assert jobs_of(project).count("FAILED") == 2
    for cell in project.cells("out").values():
        reasons = {run["gpu"]["name"]: run["not_run_reason"] for run in cell["timings"]}
        assert "Invalid partition" in reasons.pop("class misspelt")
        assert "lists none), on the last of 2 attempts" in reasons.pop("class blind")
        assert reasons == {"GPU of n1": "", "GPU of n2": ""}


def test_a_full_queue_and_a_lost_answer_submit_nothing_twice(project: Project) -> None:
    project.write_matrix(QUICK, groups="a, b")
    project.write_program(
        "tools/sbatch",
        f"""#!/bin/sh
if mkdir "$PROJECT/full" 2>/dev/null; then echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2; exit 1; fi
{shutil.which("sbatch")} "$@"
echo 'sbatch: error: Batch job submission failed: Socket timed out on send/recv operation' >&2
exit 1
""",
    )
    project.run(RUN)
    project.assert_timed_once("out", cells=4)
    assert len(jobs_of(project)) == 2


def test_a_silent_controller_leaves_the_jobs_and_a_changed_matrix_cancels_them(project: Project) -> None:
    project.write_matrix("slurm: {poll: 20ms, options: --hold}", groups="a")
    project.write_program(
        "tools/squeue", "#!/bin/sh\necho 'Unable to contact slurm controller' >&2\nexit 1\n"
    )
    assert "run the same command" in project.run(RUN, status=3)
    (job,) = jobs_of(project, "%i")
    (project.folder / "tools/squeue").unlink()
    project.write_matrix(QUICK, groups="a, b")
    project.write_program("tools/scontrol", "#!/bin/sh\nprintf 'Arrays are off:\\nMaxArraySize = 0\\n'\n")
    project.run(RUN)
    project.assert_timed_once("out", cells=4)
    assert jobs_of(project, "%K") == ["N/A", "N/A"]
    assert job not in slurm("squeue", "--noheader", "--array", "--format=%i").split()


def test_the_jobs_of_a_ledger_in_format_1_are_found(project: Project) -> None:
    sample = ROOT / "tests/data/slurm-ledger-1.json"
    (project.folder / "out/slurm").mkdir(parents=True)
    shutil.copy(sample, project.folder / "out/slurm/ledger.json")
    (name,) = json.loads(sample.read_text())["arrays"]
    slurm("sbatch", "--hold", f"--job-name={name}", "--output=/dev/null", "--wrap=true")
    project.write_matrix("slurm: {partition: none}", groups="a")
    project.run(RUN, status=3)
    assert slurm("squeue", "--noheader", "--states=all", f"--name={name}", "--format=%T") == "CANCELLED\n"


def test_jobs_that_never_start_end_at_the_deadline(project: Project) -> None:
    project.write_matrix("slurm: {poll: 200ms, deadline: 1s, max_queued: 1, options: --hold}")
    assert "1 pending (JobHeldUser)" in project.run(RUN, status=3)
    assert jobs_of(project) == ["CANCELLED"]
    assert all("deadline" in cell["not_timed_reason"] for cell in project.cells("out").values())


def test_results_that_came_while_slurm_was_silent_outlive_the_deadline(project: Project) -> None:
    project.write_matrix("slurm: {poll: 200ms, deadline: 2s}", groups="a")
    project.write_program(
        "tools/squeue",
        """#!/bin/sh
for _ in $(seq 300); do [ -e "$PROJECT"/out/slurm/*/parts/gpu-1.json ] || sleep 0.1; done
exit 1
""",
    )
    project.run(RUN)
    project.assert_timed_once("out", cells=2)


def give_cluster_names(project: Project) -> None:
    """Slurm finds other clusters through its accounting database, which the private one lacks. So these
    stand-ins note the cluster that each command would ask, and then ask the private one."""
    for program in ["sbatch", "squeue", "scancel", "scontrol"]:
        otherwise = "${SBATCH_CLUSTERS:-local}" if program == "sbatch" else "local"
        project.write_program(
            f"tools/{program}",
            f"""#!/bin/sh
echo "{program} ${{SLURM_CLUSTERS:-{otherwise}}}" >>"$PROJECT/asked"
unset SLURM_CLUSTERS SBATCH_CLUSTERS
exec {shutil.which(program)} "$@"
""",
        )


def test_jobs_are_followed_and_cancelled_on_the_cluster_that_got_them(project: Project) -> None:
    give_cluster_names(project)
    asked = project.folder / "asked"
    project.write_matrix("slurm: {poll: 200ms, options: --hold}", groups="a")
    first = project.start(RUN, SBATCH_CLUSTERS="far")
    assert any("1 pending" in line for line in first.stdout)
    first.kill()
    first.wait()
    assert set(asked.read_text().splitlines()) == {"scontrol far", "sbatch far", "squeue far"}
    asked.unlink()
    project.write_matrix(QUICK, groups="a")
    project.run(RUN)
    project.assert_timed_once("out", cells=2)
    assert [line for line in asked.read_text().splitlines() if "far" in line] == ["scancel far"]


@pytest.mark.parametrize("variable", ["SBATCH_CLUSTERS", "SLURM_CLUSTERS"])
@pytest.mark.parametrize("value", ["a,b", "all"])
def test_several_clusters_are_refused_before_any_work(project: Project, variable: str, value: str) -> None:
    project.write_matrix(QUICK)
    project.environment[variable] = value
    assert f"{variable}={value}: " in project.run(RUN, status=2)
    assert not (project.folder / "store").exists()


def test_a_job_counts_gpus_as_slurm_does(project: Project) -> None:
    project.write_matrix(QUICK, groups="a", gpu=True)
    project.give_gpus("slow", "fast")
    project.give_cuda_order(1, 0)
    project.run(RUN)
    assert {gpu for _, _, gpu, _ in project.starts()} == {uuid(0)}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("{partiton: gpu}", "did you mean 'partition'"),
        ("{options: --array=1-3}", "--array cannot be used"),
        ("{options: --cluster=other}", "set SLURM_CLUSTERS"),
        ("{options: --clusters=other}", "set SLURM_CLUSTERS"),
        ("{options: --clust=other}", "set SLURM_CLUSTERS"),
        ("{options: --test}", "--test-only cannot be used"),
        ("{time: soon}", "duration"),
        ("{classes: {a/b: {}}}", "a class needs a name"),
    ],
)
def test_mistakes_are_shown_before_any_work(project: Project, settings: str, message: str) -> None:
    project.write_matrix(f"slurm: {settings}")
    assert message in project.run(RUN, status=2)
