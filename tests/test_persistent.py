"""Programs with `persistent: true`, and parameters as a JSON file."""

import json
import math
import random
import textwrap
from functools import partial

import psutil
import pytest
from pandas.testing import assert_frame_equal

import swathe
from swathe.models import persistent
from swathe.models.outputs import RunFailedError
from swathe.models.registry import read_model

SERVER = """
import json, os, random, sys, time
def say(**outputs): print(json.dumps(outputs), flush=True)
with open({starts!r}, "a") as starts: print(os.getpid(), file=starts)
lines, served = sys.stdin, 0
{before}
for line in lines:
    request, served = json.loads(line), served + 1
    x, seed = request["params"]["x"], request["seed"]
    y = x + random.Random(seed).random()
{body}
"""
# As mpiexec and containers do, it takes its input while a run is in progress.
READ_AHEAD = """
import queue, threading
waiting = queue.Queue()
threading.Thread(target=lambda: [*map(waiting.put, sys.stdin), waiting.put(None)], daemon=True).start()
lines = iter(waiting.get, None)
"""


@pytest.fixture
def server(tmp_path):
    """The entry of a program with this loop."""

    def write(body="say(y=y)", before="", arguments=(), **keys):
        body = textwrap.indent(textwrap.dedent(body), "    ")
        (tmp_path / "server.py").write_text(SERVER.format(starts=str(tmp_path / "starts"), before=before, body=body))
        return {"command": ["python", "-SE", str(tmp_path / "server.py"), *arguments], "persistent": True} | keys

    return write


def serve(model, values=range(6)):
    """In this process: each run's y less its random part, or its error."""
    simulate, answers = read_model(model).load(), []
    for seed, x in enumerate(values):
        try:
            answers.append(math.floor(simulate({"x": x}, seed).outputs["y"]))
        except RunFailedError as error:
            answers.append(str(error))
    return answers


def campaign_of(model, folder, **keys):
    study = {"model": model, "parameters": {"x": {"min": 0, "max": 99, "step": 1}}}
    return swathe.Campaign(study | keys, folder / "results", cores=1)


def starts(folder):
    return list(map(int, (folder / "starts").read_text().split()))


def test_a_few_processes_give_the_runs_of_a_function_and_none_is_left(server, tmp_path):
    def plain(params, seed):
        return {"y": params["x"] + random.Random(seed).random()}

    tables = []
    for model in (server(), plain):
        with campaign_of(model, tmp_path) as campaign:
            tables.append(campaign.evaluate({"x": range(100)}, 2).drop(columns="seconds"))
    assert_frame_equal(*tables, check_exact=True)
    assert len(starts(tmp_path)) == 5 and not any(map(psutil.pid_exists, starts(tmp_path)))


def test_a_failure_costs_only_its_run_and_starting_is_not_timed(server, tmp_path):
    body = """
    assert x != 2, "out of cheese"
    if x == 4: os.abort()
    if x == 6: time.sleep(60)
    say(y=y)
    """
    slow_once = f"time.sleep(1.2 * (len(open({str(tmp_path / 'starts')!r}).readlines()) == 1))"
    with campaign_of(server(body, slow_once), tmp_path, execution={"timeout": 0.8}) as campaign:
        runs = campaign.evaluate({"x": range(8)})
    assert runs.query("status != 'ok'")["status"].to_dict() == {2: "error", 4: "crash", 6: "timeout"}
    assert "out of cheese" in runs["error"][2] and runs["seconds"][0] < 0.8
    assert (runs["y"].dropna() // 1).tolist() == [0, 1, 3, 5, 7]


@pytest.mark.parametrize(
    ("body", "before"),
    [
        ("say(y=-1); time.sleep(0.01); say(y=y)", ""),
        ("if x == 3: say(level='info'); time.sleep(0.05)\nsay(y=y); print('done', flush=True)", "say(y=-1)"),
        ("for part in json.dumps({'y': y}, indent=2).splitlines(): print(part, flush=True); time.sleep(0.003)", ""),
        ("say(y=y); break", ""),
        ("say(y=y); os.read(0, 1) if served == 3 else 0; served == 3 and os._exit(0)", ""),
        ("assert served < 4; say(y=y)", ""),
        ("sys.stderr.write('.' * 200_000); print('.' * 200_000); say(y=y)", ""),
        ("say(y=y, process=os.getpid())", ""),
        ("time.sleep(0.3 * (x == 0)); say(y=y)", READ_AHEAD),
    ],
    ids=["two", "logs", "pretty", "once", "dies between", "wears out", "floods", "unrepeatable", "reads ahead"],
)
def test_each_run_gets_its_own_answer(server, monkeypatch, body, before):
    monkeypatch.setattr(persistent, "FIRST_PATIENCE", 0.1)
    assert serve(server(body, before)) == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("print('no luck', flush=True) if x == 1 else say(y=y)", "no JSON object for this run: no luck"),
        ("say(y=y); assert x != 1", "exit status 1"),
        ("print({'y': y}, flush=True) if x == 1 else say(y=y)", "no outputs in JSON"),
    ],
)
def test_a_run_without_a_sound_answer_fails(server, monkeypatch, body, message):
    monkeypatch.setattr(persistent, "FIRST_PATIENCE", 0.1)
    first, second, third = serve(server(body), range(3))
    assert (first, third) == (0, 2) and message in second


def test_a_program_that_ignores_its_input_gives_no_result(server):
    assert "ended before it read" in serve(server(before="say(y=1); sys.exit()"), [0])[0]


@pytest.mark.parametrize(
    ("body", "before", "message"),
    [
        ("say(y=random.random())", "random.seed(1)", "'y' of the run with seed 1 differs"),
        ("say(y=kept.setdefault('x', x))", "kept = {}", "'y' of the run with seed 3 differs"),
        ("say(y=y + (served > 9))", "", "'y' of the run with seed 15 differs"),
        ("print(json.dumps({'y': y}))", "", "flush standard output"),
        ("say(y=y)", "lines = sys.stdin.readlines()", "one line at a time"),
        ("say(y=y)", "import atexit; atexit.register(time.sleep, 60)", "must end when its input closes"),
        ("say(y=y)", "lines = iter(input, None)", "EOFError"),
        ("if x: say(level='info'); time.sleep(0.08)\nsay(y=y)", READ_AHEAD, "send logs to standard error"),
    ],
    ids=["seeded once", "keeps", "drifts", "unflushed", "reads all", "endless", "trips at the end", "logs ahead"],
)
def test_a_program_that_could_mislead_is_refused(server, monkeypatch, body, before, message):
    monkeypatch.setattr(persistent, "SURE_PATIENCE", 0.1)
    monkeypatch.setattr(persistent, "FIRST_PATIENCE", 0.1)
    monkeypatch.setattr(persistent, "END_PATIENCE", 0.3 if "must end" in message else 10)
    with pytest.raises(swathe.SwatheError, match=message):
        serve(server(body, before), [0, 0, 0, *range(1, 15)])


def test_the_runs_made_before_a_check_fails_never_count(server, tmp_path):
    refusal = partial(pytest.raises, swathe.SwatheError, match="'y' of the run with seed")
    with campaign_of(server("say(y=x + 100 * (served > 9))"), tmp_path) as campaign:
        assert campaign.evaluate({"x": range(12)})["y"].max() > 100  # No check has seen the leak yet.
        with refusal():
            campaign.evaluate({"x": range(20)})
        with refusal():
            campaign.evaluate({"x": range(12)})
        server("say(y=x)")
        with pytest.raises(swathe.SwatheError, match="nothing to accept"):
            campaign.accept("mended")
        assert campaign.evaluate({"x": range(12)})["y"].tolist() == list(range(12))


def test_a_program_that_never_uses_its_seed_is_refused(server):
    with pytest.raises(swathe.SwatheError, match="two new processes gave different values of 'epidemic_size'"):
        serve(server("say(y=y, cpuTime=random.random(), epidemic_size=random.random())"))


def test_a_program_that_seeds_itself_is_not_held_to_its_values(server):
    assert serve(server("say(y=served)", seeds_itself=True), range(3)) == [1, 2, 3]


def test_numbers_keep_every_digit_both_ways(server):
    values = [0.1 + 0.2, 5e-324, math.inf, -math.inf, math.nan, "NaN Infinity"]
    body = """
    json.loads(line, parse_constant=sys.exit)
    *numbers, text = request["params"]["values"]
    print('{"back": %s, "size": %d, "high": Inf, "low": "-Inf", "none": -nan}' % (json.dumps(numbers), len(text)))
    sys.stdout.flush()
    """
    run = swathe.simulate(server(body), {"x": 0, "values": values, "long": "." * 300_000})
    assert repr(run.series["back"].tolist()) == repr(values[:-1])
    assert repr([run.outputs[name] for name in ("size", "high", "low", "none")]) == "[12.0, inf, -inf, nan]"


def test_each_run_has_its_own_restart_folder(server, tmp_path):
    body = """
    found = os.listdir(sys.argv[1])
    open(os.path.join(sys.argv[1], "state"), "w").close()
    assert found or x != 1
    say(y=y, threads=os.environ["OMP_NUM_THREADS"], note=sys.argv[2], resumed=len(found) * (x != 1))
    """
    model = server(body, arguments=["{restart}", "{note}"], threads=2, ranks=2)
    with campaign_of(model, tmp_path, fixed={"note": "hello"}) as campaign:
        runs = campaign.evaluate({"x": [0, 2, 3, 4, 1]})
    assert runs[["threads", "note", "resumed"]].values.tolist() == [["2", "hello", 0]] * 5


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"arguments": ["{x}"]}, "{x} differs from run to run"),
        ({"arguments": ["{seed}"]}, "{seed} differs"),
        ({"arguments": ["{params}"]}, "{params} differs"),
        ({"output": "out.csv"}, "output: a persistent program"),
    ],
)
def test_what_belongs_to_one_run_is_refused_in_the_command(server, tmp_path, keys, message):
    with pytest.raises(swathe.SwatheError, match=message):
        campaign_of(server(**keys), tmp_path)


def test_a_program_can_read_its_parameters_from_a_file(tmp_path):
    echo = "import json, sys; print(json.dumps(dict(got=open(sys.argv[1]).read(), shell=sys.argv[2])))"
    model = {"command": ["python", "-c", echo, "{params}", "${restart}"]}
    with campaign_of(model, tmp_path, fixed={"sizes": [1, 2]}, derived={"big": "x > 3"}) as campaign:
        [run] = campaign.evaluate({"x": [4]}).itertuples()
    assert json.loads(run.got) == {"sizes": [1, 2], "x": 4, "big": True} and run.shell == "${restart}"


def test_a_parameter_named_params_keeps_its_placeholder(tmp_path):
    model = {"command": ["printf", '{"y": %s}', "{params}"]}
    assert swathe.simulate(model, {"params": 7}).outputs == {"y": 7}
    with pytest.raises(swathe.SwatheError, match="x: the model never receives it"):
        campaign_of(model, tmp_path, fixed={"params": 7})
