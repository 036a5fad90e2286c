import json
import math

import pytest

FLEET = "simulate --model llama-3.1-70b --gpu h100 --tp 4 --ttft 2000 --tpot 80"
LENGTHS = "--input-len 2000..10000 --output-len 1000..4000"
CAPACITY = "--replica-capacity input=9600:output=1800:spread=0.12:in-flight=40"
SCALED = f"{FLEET} {LENGTHS} {CAPACITY}"


def write_series(path, rates, step_s=600):
    rows = (f"{i * step_s},{rate}" for i, rate in enumerate(rates))
    path.write_text("\n".join(["t_s,rate_rps", *rows]))
    return path


def wave(steps, period, mean=8):
    return [round(mean * (1 + 0.6 * math.sin(2 * math.pi * i / period)), 3) for i in range(steps)]


@pytest.fixture
def short(tmp_path):
    return write_series(tmp_path / "short.csv", [0.5, 1, 2, 1], step_s=300)


def by_scaler(answer):
    return {run["autoscaler"]: run for run in answer["policies"]}


def test_a_forecast_saves_most_of_what_the_oracle_does(optimised, tmp_path):
    series = write_series(tmp_path / "load.csv", wave(145, 24))
    runs = by_scaler(optimised.json(FLEET, LENGTHS, "--autoscaler all --load", series))
    assert list(runs) == ["hybrid", "lstm", "reactive", "hpa", "static", "oracle"]
    assert len({run["completed"] for run in runs.values()}) == 1
    hours = {name: run["gpu_hours"] for name, run in runs.items()}
    assert hours["oracle"] < hours["hybrid"] < (hours["oracle"] + hours["hpa"]) / 2
    assert hours["hpa"] < hours["static"]
    assert min(runs[name]["slo_attainment"] for name in ("hybrid", "oracle")) > 0.99


@pytest.mark.parametrize("hours", [1, 12])
def test_a_spike_is_no_worse_than_for_reactive(optimised, tmp_path, hours):
    series = write_series(tmp_path / "load.csv", [8] * (6 * hours + 4))
    spike = f"--spike at={hours * 3600}:factor=3:for=900"
    runs = by_scaler(optimised.json(SCALED, spike, "--autoscaler hybrid,reactive --load", series))
    assert 2000 < runs["hybrid"]["p99_ttft_ms"] <= runs["reactive"]["p99_ttft_ms"]
    assert runs["hybrid"]["failed"] == 0


def test_the_future_changes_nothing_in_the_past(optimised, tmp_path):
    def first_hours(rates):
        series = write_series(tmp_path / "load.csv", rates)
        run = optimised.json(SCALED, "--autoscaler hybrid --max-replicas 99 --load", series)
        bins = (each for each in run["scaling"]["over_time"] if each["time_s"] < 3 * 3600 - 100)
        return [(each["forecast_upper"], each["ready"], each["starting"]) for each in bins]

    past = wave(19, 7, mean=3)
    assert first_hours([*past, 0, 0]) == first_hours([*past, 20, 20])


def test_the_bins_add_up_to_the_run(tokenyard, tmp_path, short):
    flags = "--autoscaler hybrid --startup-time 60 --fail at=500:replicas=2 --csv out.csv --load"
    run = tokenyard.json(SCALED, flags, short)
    scaling, rows = run["scaling"], (tmp_path / "out.csv").read_text().splitlines()[1:]
    for key in ("gpu_hours", "cost"):
        assert sum(each[key] for each in scaling["over_time"]) == pytest.approx(run[key])
    assert sum(each["requests"] for each in scaling["over_time"]) == len(rows)
    assert len(rows) == pytest.approx(300 * (0.75 + 1.5 + 1.5), rel=0.1)
    assert run["gpu_hours"] == pytest.approx(4 * scaling["mean_replicas"] * run["duration"] / 3600)
    assert scaling["failures"] == 2
    assert run["failure_reasons"] == {"replica_failed": run["failed"]}


def test_a_range_query_is_the_same_series(tokenyard, tmp_path, short):
    halves = [[1_700_000_000 + 300 * i, str(rate / 2)] for i, rate in enumerate([0.5, 1, 2, 1])]
    result = [{"metric": {"pod": pod}, "values": halves} for pod in "ab"]
    saved = tmp_path / "range.json"
    saved.write_text(
        json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}})
    )
    runs = [tokenyard.json(SCALED, "--autoscaler hpa --load", path) for path in (short, saved)]
    assert runs[0]["scaling"] == runs[1]["scaling"]


def test_lengths_may_come_from_a_trace(tokenyard, tmp_path, short):
    (tmp_path / "lengths.csv").write_text("input_tokens,output_tokens\n700,30\n")
    run = tokenyard.json(FLEET, CAPACITY, "--trace lengths.csv --autoscaler lstm --load", short)
    assert run["completed"] > 1000
    assert run["total_input_tokens"] == 700 * run["completed"]


def test_the_bounds_hold_and_the_text_says_so(tokenyard, short):
    text = tokenyard.run(SCALED, "--autoscaler reactive --max-replicas 2 --load", short).stdout
    assert "The fleet reached --max-replicas 2." in text
    assert "replicas paid for" in text


def test_a_policy_may_decide_instead(optimised, tmp_path, short):
    (tmp_path / "seven.c").write_text(
        """#include <tokenyard/policy.h>
        TY_POLICY(.name = "seven");
        void ty_scale(const ty_view* view, void* state, ty_scale_decision* decision) {
          (void)state;
          decision->replicas = view->forecasts.count > 0 ? 7 : 1;
        }"""
    )
    run = optimised.json(SCALED, "--autoscaler hybrid --policy seven.c --load", short)
    assert run["scaling"]["over_time"][-1]["ready"] == 7


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--autoscaler hybird", "hybrid"),
        ("--autoscaler hpa --min-replicas 3 --max-replicas 2", "--min-replicas 3"),
        ("--request-rate 5", "both give the rate"),
        ("--spike at=9000:factor=3:for=60", "after the load ends"),
        ("--spike at=60", "missing"),
        ("--fail replicas=2", "'at' is missing"),
        ("--fail at=999999", "after the load ends"),
        ("--load-scale 1e9", "limit"),
        ("--load-columns rate=qps", "qps"),
        ("--autoscaler hybrid --prefill-tp 4", "pools"),
    ],
)
def test_bad_flags_are_named(tokenyard, short, flags, cause):
    assert cause in tokenyard.error(SCALED, flags, "--load", short)


def test_a_backtest_scores_its_own_steps(optimised, tmp_path):
    series = write_series(tmp_path / "load.csv", wave(600, 17))
    answer = optimised.json("forecast", series, "--quantile 0.8 --horizon 1200")
    pairs = [(step["load"], step["forecast_upper"]) for step in answer["steps"]]
    errors = [load - upper for load, upper in pairs if None not in (load, upper)]
    assert len(errors) == answer["scored"] == 598
    loss = sum(max(0.8 * error, -0.2 * error) for error in errors) / len(errors)
    assert answer["scores"]["blend"]["pinball_loss"] == pytest.approx(loss)
    later = answer["second_half_scores"]
    assert later["blend"]["pinball_loss"] < later["last_value"]["pinball_loss"] / 2


def test_a_resumed_forecast_goes_on_as_if_unbroken(optimised, tmp_path):
    rows = write_series(tmp_path / "whole.csv", wave(200, 17)).read_text().splitlines()
    (tmp_path / "first.csv").write_text("\n".join(rows[:151]))
    (tmp_path / "rest.csv").write_text("\n".join([rows[0], *rows[151:]]))
    optimised.run("forecast first.csv --save learnt.json")
    resumed = optimised.json("forecast rest.csv --resume learnt.json")
    assert resumed["steps"][-40:] == optimised.json("forecast whole.csv")["steps"][-40:]
    assert optimised.json("forecast whole.csv --resume learnt.json") == resumed
    assert "has seen the times" in optimised.error("forecast first.csv --resume learnt.json")


def test_a_forecast_of_silence_is_silence(tokenyard, tmp_path):
    series = write_series(tmp_path / "load.csv", [0] * 30)
    assert tokenyard.json("forecast", series)["steps"][-1]["forecast_upper"] == pytest.approx(0)
    assert "nan" not in tokenyard.run("forecast", series).stdout


def test_a_forecast_refuses_what_it_cannot_check(tokenyard, tmp_path, short):
    assert "longer series" in tokenyard.error("forecast", short, "--horizon 9000")
    (tmp_path / "new.json").write_text('{"tokenyard_forecast": 99}')
    assert "newer" in tokenyard.error("forecast", short, "--resume new.json")
