"""Jobs of many processes, all on this machine."""

import concurrent.futures
import os
import pty
import shutil
import socket
import sys
from pathlib import Path

import pytest
from harness import GPUHEAP, SIM, SOURCE, configured, gpuheap, line_of, preloaded, query, run
from system.steps import files, meta, steps, summary

HOST = socket.gethostname()
RUN = [GPUHEAP, "run", "--simulate"]
# Shared memory and loopback only.
MPIRUN = "mpirun -n 4 --oversubscribe --allow-run-as-root --mca btl self,vader --mca pml ob1"
MPIRUN = [*MPIRUN.split(), *"--mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1".split()]


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    if not shutil.which("mpicc"):
        pytest.skip("needs Open MPI")
    program = tmp_path_factory.mktemp("mpi") / "app"
    source = SOURCE / "tests" / "programs" / "mpi_ranks.c"
    flags = configured("CUDA_CPPFLAGS")
    run("mpicc", "-g", *flags, source, "-o", program, f"-L{SIM}", "-lcudart")
    return program


def traces():
    return sorted(map(str, Path().rglob("*.sqlite")))


def pages():
    return sorted(map(str, Path().rglob("*.html")))


def sizes(trace):
    return [size for (size,) in query("SELECT bytes FROM allocations", trace=trace)]


def assert_one_report(stderr, processes):
    (page,) = pages()
    assert stderr.count("gpuheap: peak") == stderr.count("report: ") == 1
    assert f"in {processes} processes" in stderr and f"report: {page}\n" in stderr
    assert not list(Path().rglob(".gpuheap*")) and not list(Path().rglob("*.spool"))


@pytest.mark.parametrize("command", [MPIRUN + RUN, RUN + MPIRUN], ids=["inside", "outside"])
def test_open_mpi(app, command):
    result = run(*command, app)
    assert len(traces()) == 3 and len(files()) == 4
    for rank, trace in enumerate(traces()):
        assert trace == f"gpuheap.app.{HOST}.rank{rank}.{meta('pid', trace)}.sqlite"
        assert (meta("rank", trace), meta("ended", trace)) == (str(rank), "exit 0")
        assert sizes(trace) == [(rank + 1) << 20]
    assert_one_report(result.stderr, 3)
    assert "peak 6.00 MiB" in result.stderr
    assert pages() == [f"gpuheap.app.job.{meta('pid', traces()[0])}.html"]


@pytest.mark.parametrize("command", [MPIRUN + RUN, RUN + MPIRUN], ids=["inside", "outside"])
def test_a_rank_that_brings_the_job_down_is_explained(app, command):
    result = run(*command, app, 1, status=3)
    assert "Out of memory: main at mpi_ranks.c" in result.stderr
    found = summary(*traces())
    assert [p["rank"] for p in found["processes"]] == ["0", "1", "2"]
    assert (found["findings"][0]["kind"], found["findings"][0]["process"]) == ("out_of_memory", 1)


@pytest.mark.parametrize("method, count", [("fork", 3), ("spawn", 3), ("late", 1)])
def test_multiprocessing(method, count):
    client = SOURCE / "tests" / "clients" / "multiprocessing_client.py"
    result = run(*RUN, sys.executable, client, method)
    reported = dict(line.split() for line in result.stdout.splitlines())
    assert len(reported) == count and len(files()) == count + 1
    assert {meta("pid", t): sizes(t) for t in traces()} == {
        p: [int(n)] for p, n in reported.items()
    }
    (site,) = summary(*traces())["sites"]
    assert (site["function"], site["line"]) == ("work", line_of(client, "# the worker's"))
    assert len(pages()) == result.stderr.count("gpuheap: peak") == 1


LAUNCHERS = {
    "torchrun": "RANK={rank} WORLD_SIZE={size} MASTER_PORT={job} SLURM_PROCID=9",
    "open mpi in slurm": "OMPI_COMM_WORLD_RANK={rank} OMPI_COMM_WORLD_SIZE={size} "
    "PMIX_NAMESPACE={job} SLURM_PROCID=9 SLURM_STEP_ID={rank}",
    "pmi": "PMI_RANK={rank} PMI_SIZE={size} PMI_JOBID={job}",
    "pmix": "PMIX_RANK={rank} SLURM_STEP_NUM_TASKS={size} PMIX_NAMESPACE={job}",
    "slurm": "SLURM_PROCID={rank} SLURM_STEP_NUM_TASKS={size} SLURM_JOB_ID=7 SLURM_STEP_ID={job}",
}


def rank_of(rank, size, *options, launcher="slurm", job=0, program="leak 64", status=0):
    text = LAUNCHERS[launcher].format(rank=rank, size=size, job=job)
    variables = dict(pair.split("=") for pair in text.split())
    said = run(*RUN, *options, *steps(program), env=variables, status=status).stderr
    if rank == 0:
        doubts, _, said = said.partition("\n")
        assert "kernels do not run" in doubts
    return said


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_the_last_rank_reports_for_its_own_job(launcher):
    first = rank_of(2, 3, launcher=launcher)
    assert first.startswith("gpuheap: rank 2 has ended.") and first.count("\n") == 1
    assert rank_of(0, 3, launcher=launcher) == ""
    assert "has ended" in rank_of(1, 3, launcher=launcher, job=1)
    assert not pages()
    assert "in 3 processes" in rank_of(1, 3, launcher=launcher)
    assert [name.split(".")[-3] for name in traces()] == ["rank0", "rank1", "rank1", "rank2"]
    assert len(pages()) == 1


@pytest.mark.parametrize("size", [16, pytest.param(512, marks=pytest.mark.long)])
def test_ranks_that_end_together_make_one_report(size):
    with concurrent.futures.ThreadPoolExecutor(16) as pool:
        stderr = "".join(pool.map(lambda rank: rank_of(rank, size), range(size)))
    assert_one_report(stderr, size)
    assert stderr.count("\n") < 15
    assert [p["rank"] for p in summary(*traces())["processes"]] == [str(n) for n in range(size)]


def test_ranks_with_folders_of_their_own_meet_above_them():
    for rank in range(2):
        Path(f"100%/{rank}").mkdir(parents=True)
    stderr = "".join(rank_of(rank, 2, "-o", "100%%/%r/t.sqlite") for rank in (1, 0))
    assert_one_report(stderr, 2)
    assert pages() == ["100%/0/t.html"]


def test_only_the_first_failure_gets_a_summary_of_its_own():
    first, second = (rank_of(n, 3, program="leak 64 exit 9", status=9) for n in (1, 0))
    assert first.startswith("gpuheap: rank 1 is the first to fail (exit 9).") and "peak" in first
    assert (second, pages()) == ("", [])
    assert_one_report(rank_of(2, 3), 3)


def test_a_job_that_was_cut_short_leaves_no_mark_on_the_next():
    for _ in range(2):
        assert "first to fail" in rank_of(1, 2, program="leak 64 exit 9", status=9)
    assert_one_report(rank_of(0, 2), 2)


def test_a_job_without_the_gpu_says_so_once():
    variables = [{"PMI_RANK": rank, "PMI_SIZE": 3} for rank in range(3)]
    stderr = "".join(run(*RUN, "true", env=each).stderr for each in variables)
    assert (stderr.count("no GPU allocation was seen"), files()) == (1, [])


def test_what_all_ranks_would_say_is_left_to_the_first():
    busy = preloaded("cupti=busy")
    said = [run(*steps("leak 64"), env=busy | {"PMI_RANK": rank}).stderr for rank in (0, 10)]
    assert "no CUPTI" in said[0] and said[1] == ""


def test_a_batch_script_is_not_a_rank_among_others():
    result = run(*RUN, *steps("leak 64"), env={"SLURM_PROCID": 0, "SLURM_NTASKS": 512})
    assert "report: " in result.stderr


def test_a_command_typed_in_an_interactive_step_is_on_its_own():
    pid, terminal = pty.fork()
    if not pid:
        variables = os.environ | {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "4"}
        os.execve(GPUHEAP, [str(word) for word in RUN + steps("leak 64")], variables)
    assert os.waitpid(pid, 0)[1] == 0
    os.close(terminal)
    assert len(pages()) == 1 and len(files()) == 2


def test_a_bare_preload_names_host_and_rank_too():
    environment = preloaded() | {"PMI_RANK": 12}
    del environment["GPUHEAP_OUTPUT"]
    run(*steps("leak 64"), env=environment)
    (trace,) = files()
    assert trace == f"gpuheap.steps.{HOST}.rank12.{meta('pid', trace)}.sqlite"


@pytest.mark.parametrize("options", [[], ["-o", "a[1]*.db"], ["-o", "%q{PMI_RANK}"]])
def test_processes_that_cannot_reach_the_run_are_in_its_report(options):
    # As on another host, the run's socket does not exist in a new network namespace.
    elsewhere = ["unshare", "--net"] if os.geteuid() == 0 else ["unshare", "--net", "-c"]
    if run(*elsewhere, "true", status=None).returncode:
        pytest.skip("cannot make a network namespace")
    script = 'for PMI_RANK in 0 1; do export PMI_RANK; "$@"; done'
    for _ in range(2):  # the second run must leave out the traces of the first
        result = gpuheap(
            *RUN[1:], *options, "sh", "-c", script, "sh", *elsewhere, *steps("leak 64")
        )
        assert "in 2 processes" in result.stderr and "leaked 128 B" in result.stderr
