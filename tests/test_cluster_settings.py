"""What the workflow asks of a cluster, as far as a dry run shows it."""

import subprocess

import pytest
from projects import jobs_in, snakemake, wait_until

from swathe import SwatheError
from swathe.campaign.sizing import forget_local_sizes, record_sizes, size_chunks, size_local_chunks
from swathe.models.registry import read_model
from swathe.stages.declarations import stages_of
from swathe.workflow.config import read_config
from swathe.workflow.site import Site


def config(**slurm):
    return read_config({"studies": "study.yaml", "slurm": slurm})


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--time=5", "use the key 'minutes'"),
        ("--mem 4G", "use the key 'memory_mb'"),
        ("-plong", "use the key 'partition'"),
        ("--array=1-5", "leave it out"),
        ("exclusive", "no option of sbatch"),
        ("--comment='open", "quot"),
    ],
)
def test_an_option_that_would_be_overridden_or_misread_is_refused(option, words):
    with pytest.raises(SwatheError, match=words):
        config(options=[option])


def test_other_options_pass_as_they_are_written():
    given = ["--time-min=5", "--mem-bind local", "--ntasks-per-node=2", "-C fast"]
    assert config(options=given).slurm.options == " ".join(given).split()


def test_only_the_light_stages_of_a_small_study_skip_the_queue(project):
    def local(size, **slurm):
        project.change(parameters={"x": {"min": 0, "max": 1}}, designs={"main": {"kind": "sobol", "size": size}})
        site, stages = Site(config(**slurm), {}, submits=False), stages_of(project.change(sensitivity={}).workspace)
        return {name for name, stage in stages.items() if site.is_small(stage)}

    assert local(1000) == {"design-main", "runs-main", "sensitivity", "report"}
    assert local(50_000) == {"design-main", "runs-main", "report"} and local(10**6) == local(99, local_runs=0) == set()


def test_one_machine_gets_few_chunks_and_a_cluster_does_not_inherit_them(project):
    size_local_chunks(workspace := project.change(replicates=20_000).workspace)
    record_sizes(workspace)
    assert project.workspace.chunks("main") == 4
    forget_local_sizes(workspace := project.workspace)
    assert workspace.chunks("main") == 14
    forget_local_sizes(workspace := project.change(execution={"ranks": 1}).workspace)
    size_local_chunks(workspace)
    assert workspace.chunks("main") == 14  # These run side by side.


@pytest.mark.slow
def test_chunks_follow_the_times_of_stored_runs_until_their_design_has_begun(project):
    project.with_workflow().model("time.sleep(0.1)").at_site(max_minutes=1, ranks=2).run()
    assert project.change(replicates=2000).workspace.chunks("main") == 4
    # 20,000 runs of a tenth of a second, on two ranks, for a third of a minute each.
    chunks = jobs_in(snakemake(project.folder, "-n", "--profile", "slurm"))["simulate_chunk"]
    assert 50 <= chunks < 100 and project.workspace.chunks("main") == chunks
    project.schedule()
    size_chunks(project.workspace, 64, 3600)
    assert project.workspace.chunks("main") == chunks
    assert project.change(execution={"chunks": 3}).workspace.chunks("main") == 3


@pytest.mark.parametrize(
    ("model", "cores"),
    [
        ({"command": ["mpirun", "--bind-to", "none", "-np", 4, "sim"], "threads": 2}, 8),
        ({"command": ["srun", "--ntasks=3", "sim"]}, 3),
        ({"command": ["mpiexec", "--mca", "btl", "tcp", "--oversubscribe", "-n", 2, "sim", "-n", 500]}, 2),
        ({"command": ["mpirun", "--oversubscribe", "./sim", "-n", 500]}, 1),
        ({"command": ["srun", "--mpi=pmix", "sim", "-n", 500]}, 1),
        ({"command": ["sim", "-n", 500, "x"]}, 1),
        ({"command": ["sh", "launch.sh"], "ranks": 6}, 6),
    ],
)
def test_a_runs_cores_are_read_from_its_command(model, cores):
    assert read_model(model).footprint.cores == cores


def test_threaded_runs_share_out_the_cores_and_are_another_version(project):
    single = project.model("return {'threads': int(os.environ['OMP_NUM_THREADS']), 'worker': os.getpid()}").workspace
    project.change(model={"python": "model.py:run", "threads": 2})
    assert project.workspace.fingerprint != single.fingerprint and project.swathe("run", "--cores", 3)[0] == 0
    assert set(project.runs()["threads"]) == {2} and project.runs()["worker"].nunique() == 1


def test_a_programs_restart_folder_outlives_a_timeout_and_is_its_own(project):
    project.write("run.sh", 'test -e "$1/x" || { echo $2 >"$1/x"; sleep $2; }; echo "{\\"y\\": $(cat "$1/x")}"')
    project.change(model={"command": ["sh", "run.sh", "{restart}", "{x}"]}, parameters={"x": [0, 8, 9]})
    assert project.change(execution={"timeout": 1}).run()["status"].tolist() == ["ok", "timeout", "timeout"]
    assert project.change(execution={"timeout": 5}).run()["y"].tolist() == [0, 8, 9]


def test_a_restart_file_is_not_used_after_a_data_file_has_changed(project):
    resuming = """
    import swathe
    saved, rate = swathe.restart_folder() / "state", open("rate.txt").read()
    if not saved.exists():
        saved.write_text(rate)
        open("begun", "w").close()
    while os.path.exists("hold"): time.sleep(0.1)
    return {"y": float(saved.read_text())}
    """
    project.model(resuming).change(parameters={"x": [1, 2]}).write("rate.txt", "1")
    project.write("hold", "")
    project.schedule()
    job = subprocess.Popen(project.chunk_command(1)[3:])
    wait_until(lambda: (project.folder / "begun").exists() and [*project.results.glob("study/store/*/uses/*.json")])
    job.kill()
    job.wait()
    (project.folder / "hold").unlink()
    project.write("rate.txt", "22")
    assert project.run()["y"].tolist() == [22, 22]
