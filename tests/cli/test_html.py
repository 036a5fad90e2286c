import csv
import re
import statistics

import pytest
from report_page import number

FLEET = "--model llama-3.1-8b --gpu h100"
LOAD = "--input-len 500..1500 --output-len 50..250 --request-rate 40 --num-prompts 2000"
SIMULATE = f"simulate {FLEET} --replicas 3 {LOAD} --ttft 200 --tpot 20"
POLICIES = f"{SIMULATE} --policy round-robin random --class chat --class batch:ttft=900"
PLAN = f"plan --model llama-3.1-8b --gpu h100,l40s {LOAD} --ttft 300 --tpot 20"
VALIDATE = "validate runs.csv"
HOSTILE = "</script><img src=x onerror=alert(1)><!--"
RUNS = """model,gpu,engine,tp,input_len,output_len,concurrency,ttft_ms,tpot_ms
llama-3.1-8b,h100,vllm,1,1000,100,1,35,7
llama-3.1-8b,h100,sglang,1,1000,100,32,400,12
llama-3.1-8b,a100,vllm,1,2000,100,8,500,18
llama-3.1-70b,h100,vllm,4,1000,100,8,350,900
llama-3.1-405b,a100,vllm,1,1000,100,8,900,50
"""


@pytest.fixture(autouse=True)
def runs(tmp_path):
    (tmp_path / "runs.csv").write_text(RUNS)


def close_to(points, rel=0.01):
    return [pytest.approx(point, rel=rel) for point in points]


def area_under(line):
    return statistics.mean(y for _, y in line) * (line[-1][0] + line[0][0])


@pytest.mark.parametrize("command", [POLICIES, PLAN, VALIDATE], ids=lambda text: text.split()[0])
@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (400, "dark")])
def test_pages_fit_the_window_and_follow_its_scheme(show, command, width, scheme):
    page, _ = show(command, width=width, scheme=scheme)
    assert "Simulated" in page.text(".basis")
    assert page.tab.evaluate("document.documentElement.scrollWidth") <= width
    assert page.find(".title").count() == 2 * page.find("ty-chart").count() > 0
    background = page.tab.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (number(background) < 128) == (scheme == "dark")


def test_charts_are_drawn_again_for_a_new_width(show):
    page, _ = show(SIMULATE)
    page.tab.set_viewport_size({"width": 400, "height": 900})
    page.tab.evaluate("new Promise(requestAnimationFrame)")
    assert page.chart("Running").ticks("x")[-1][0] < 400


def test_the_page_may_not_even_load_a_file_beside_it(show, tmp_path):
    (tmp_path / "beside.js").write_text("document.title = 'loaded'")
    page, _ = show(SIMULATE)
    blocked = page.tab.evaluate("""new Promise((resolve) => {
        addEventListener("securitypolicyviolation", (event) => resolve(event.effectiveDirective));
        const script = document.createElement("script");
        document.body.append(Object.assign(script, {src: "beside.js", onload: () => resolve("")}));
    })""")
    assert blocked == "script-src-elem"
    assert page.tab.title() != "loaded"
    page.faults.clear()


def test_distributions_pass_through_the_reported_percentiles(show):
    page, run = show(SIMULATE)
    assert number(page.text("h1")) == pytest.approx(100 * run["slo_attainment"], abs=0.1)
    titles = {
        "ttft": "Time to first token",
        "tpot": "Time per output token",
        "e2el": "End-to-end latency",
    }
    for metric, title in titles.items():
        (curve,) = page.chart(title).lines()
        expected = [(run[f"median_{metric}_ms"], 50), (run[f"p99_{metric}_ms"], 99)]
        assert [curve[50], curve[99]] == close_to(expected)

    chart = page.chart(titles["ttft"])
    objective = float(chart.find(".objective").get_attribute("x1"))
    assert chart.reader("x")(objective) == pytest.approx(200)
    title, _, value = page.tooltip(chart.find(".area"))
    assert title == "TTFT, p50"
    assert number(value) == pytest.approx(run["median_ttft_ms"], rel=0.01)
    page.press("#latency", "Tail")
    assert page.tooltip(chart.find(".area"))[0] == "TTFT, p99"


# The micro-batches of a pipeline overlap, and must not count twice.
@pytest.mark.parametrize("layout", ["--pp 1", "--pp 4"])
def test_the_timeline_obeys_littles_law(show, layout):
    page, run = show(SIMULATE, layout)
    phases = run["request_time_ms"]
    (running,) = page.chart("Running").lines()
    in_service_s = run["completed"] * (phases["prefill"] + phases["decode"]) / 1000
    assert area_under(running) == pytest.approx(in_service_s, rel=0.03)
    for line in page.chart("Traffic").lines():
        assert area_under(line) == pytest.approx(run["completed"], rel=0.03)


def test_the_recording_agrees_with_the_requests(show, tmp_path):
    page, _ = show(SIMULATE, "--csv out.csv")
    recorded = page.data["recorded"]
    (run,) = recorded["runs"]
    bins = [[] for _ in run["arrived"]]
    for row in csv.DictReader((tmp_path / "out.csv").read_text().splitlines()):
        bins[int(float(row["arrival_s"]) / recorded["bin_s"])].append(float(row["ttft_ms"]))
    assert run["arrived"] == run["ttft"]["count"] == [len(times) for times in bins]
    assert run["ttft"]["sum_ms"] == close_to(map(sum, bins), rel=1e-3)
    assert run["ttft"]["worst_ms"] == close_to((max(t, default=0) for t in bins), rel=1e-3)
    each = zip(*(engine["kv_percent"] for engine in run["engines"]), strict=True)
    assert run["pools"][0]["kv_percent"] == close_to(map(statistics.mean, each), rel=2e-3)


def test_the_timeline_zooms_as_one(show):
    page, run = show(SIMULATE)
    running, cache = page.chart("Running"), page.chart("KV cache in use")

    def span():
        (line,) = cache.lines()
        return pytest.approx(
            (line[0][0] / run["duration"], line[-1][0] / run["duration"]), abs=0.01
        )

    running.drag(0.5, 0.75)
    assert span() == (0.5, 0.75)
    page.press("#timeline", "Earlier")
    assert span() == (0.375, 0.625)
    page.press("#timeline", "Zoom out")
    assert span() == (0.25, 0.75)
    for _ in range(10):
        page.press("#timeline", "Zoom in")
    assert 8 <= len(cache.lines()[0]) <= 9
    page.press("#timeline", "Whole run")
    assert span() == (0, 1)


def test_pools_and_replicas_are_told_apart(show):
    page, _ = show(SIMULATE, "--prefill-replicas 2")
    running = page.chart("Running")
    _, *rows = page.tooltip(running.find(".area"))
    assert rows[::2] == ["decode pool", "prefill pool"]
    assert number(rows[1]) > number(rows[3]) > 0
    running.find("button", has_text="decode pool").click()
    assert len(running.lines()) == 1

    replicas = page.chart("Each replica")
    names = ["decode 0", "decode 1", "decode 2", "prefill 3", "prefill 4"]
    assert replicas.find(".tick.y").all_text_contents() == names
    assert page.tooltip(replicas.find(".engine").nth(3))[0].startswith("Replica prefill 3,")
    before = replicas.find(".marks").inner_html()
    page.press("#timeline", "KV cache (%)")
    assert replicas.find(".marks").inner_html() != before


def test_bars_show_where_the_time_went(show):
    page, run = show(SIMULATE)
    bar = page.find(".bar").last
    for part in ["attention", "dense"]:
        share = bar.locator(f"[data-part={part}]").bounding_box()["width"]
        share /= bar.bounding_box()["width"]
        assert share == pytest.approx(run["gpu_time_share"][part], abs=0.005)
    assert "attention" in page.tooltip(bar)


def test_policies_share_one_page(show, tmp_path):
    page, answer = show(POLICIES)
    runs = answer["policies"]
    assert [path.name for path in tmp_path.glob("out*")] == ["out.html"]
    assert page.column("#policies", "Policy") == ["round-robin", "random"]
    chart = page.chart("Time to first token")
    assert [line[90][0] for line in chart.lines()] == close_to(run["p90_ttft_ms"] for run in runs)
    assert chart.find(".label").all_text_contents() == ["chat 200 ms", "batch 900 ms"]

    page.choose("Class", "chat")
    page.press("#latency", "round-robin")
    expected = [runs[1]["classes"]["chat"]["p90_ttft_ms"]]
    assert [line[90][0] for line in chart.lines()] == close_to(expected)
    page.press("#latency", "random")
    assert "No request shown" in chart.find(".empty").inner_text()
    page.press("#latency", "round-robin")
    assert len(chart.lines()) == 1

    assert len(page.chart("Running").lines()) == 2
    page.choose("Policy", "random")
    assert len(page.chart("Running").lines()) == 1
    assert page.find(".engine").count() == 3


def test_names_stay_text(show, root, tmp_path):
    gpu = (root / "presets/gpus/h100.toml").read_text()
    (tmp_path / "gpu.toml").write_text(re.sub(r"(?m)^name = .*", f'name = "{HOSTILE}"', gpu))
    model = tmp_path / "<img src=x onerror=alert(1)>.json"
    model.write_text((root / "presets/models/llama-3.1-8b.json").read_text())
    rows = "".join(f"500,50,{name}\n" for name in [HOSTILE, "__proto__"] * 50)
    (tmp_path / "trace.csv").write_text(f"input_tokens,output_tokens,class\n{rows}")
    load = "--trace trace.csv --request-rate 10 --ttft 500"
    for command in ["simulate", "plan --tp 1"]:
        page, _ = show(command, "--gpu gpu.toml --model", model, load)
        assert HOSTILE in page.text("header")
        assert "<img" in page.text("header").replace(HOSTILE, "")
        assert page.column("#classes", "Class") == [HOSTILE, "__proto__"]
        assert HOSTILE in page.tooltip(page.chart("Time to first token").find(".area"))
        assert page.find("img").count() == 0


def test_a_run_in_which_everything_fails_says_why(show):
    page, _ = show(SIMULATE, "--max-model-len 100")
    assert page.text("h1") == "No request completed, out of 2,000"
    assert "2,000 because the prompt is longer than --max-model-len" in page.text(".caution")
    assert page.find("ty-chart").count() == 0


def test_an_empty_workload_says_so(show):
    page, _ = show("simulate", FLEET, "--num-prompts 0 --policy all")
    assert page.text("h1") == "The workload has no requests"


def test_some_failures_show_beside_the_rest(show):
    page, run = show(SIMULATE, "--max-model-len 1200")
    assert number(page.text(".caution:has-text('failed')")) == run["failed"] > 0
    assert "failed" in page.tooltip(page.chart("Traffic").find(".area"))


def test_one_token_of_one_request_has_no_tpot(show):
    page, _ = show("simulate", FLEET, "--num-prompts 1 --input-len 10 --output-len 1")
    assert page.text("h1").startswith("1 of 1 request completed")
    assert page.chart("Time per output token").find(".empty").is_visible()
    assert page.column("#percentiles", "Mean (ms)")[1] == "\N{EN DASH}"
    assert len(page.chart("Time to first token").lines()) == 1


@pytest.mark.parametrize("replicas", [32, 1000])
def test_pages_stay_small(show, tmp_path, replicas):
    load = f"--request-rate {10 * replicas} --num-prompts 10000 --input-len 100 --output-len 20"
    page, _ = show("simulate", FLEET, f"--replicas {replicas} --policy all", load)
    assert (tmp_path / "out.html").stat().st_size < 2_000_000
    page.choose("Policy", "random")
    assert page.find(".engine").count() == (32 if replicas == 32 else 0)
    assert ("fleets of up to 32" in page.text("#timeline")) == (replicas > 32)


def test_a_page_changes_no_result_and_repeats(optimised, tmp_path):
    outputs = {optimised.run(POLICIES, flag).stdout for flag in ["", "--html a", "--html b"]}
    assert len(outputs) == 1
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize("command", ["simulate", "plan"])
def test_a_bad_path_fails_before_the_work(optimised, command):
    endless = "--input-len 1000 --output-len 100 --request-rate 10 --num-prompts 1000000000"
    message = optimised.error(command, FLEET, endless, "--html missing/out.html")
    assert "cannot write missing/out.html" in message


def test_the_frontier_is_the_plans(show):
    page, plan = show(PLAN)
    best, frontier = plan["best"], plan["frontier"]
    assert page.text("h1").startswith(
        f"Cheapest fleet for llama-3.1-8b at 40.0 requests/s: {best['gpus']} ×"
    )
    chart = page.chart("Throughput against speed, as the load varies")
    points = [(point["tokens_per_s_per_user"], point["tokens_per_s_per_gpu"]) for point in frontier]
    assert chart.points()[::-1] == [pytest.approx(point, rel=0.01, abs=5) for point in points]
    winner = (best["tokens_per_s_per_user"], best["sustained"]["tokens_per_s_per_gpu"])
    assert chart.points(".winner") == close_to([winner])
    assert number(page.tooltip(chart.find(".winner"))[2]) == pytest.approx(winner[0], rel=0.01)

    page.press("#frontier", "H100")
    assert len(chart.points()) == sum(point["gpu"] != "H100" for point in frontier) < len(frontier)
    (curve,) = page.chart("Time to first token").lines()
    assert curve[99][0] == pytest.approx(best["p99_ttft_ms"], rel=0.01)


def test_candidates_sort_and_have_their_commands(show):
    page, plan = show(PLAN)
    candidates = plan["candidates"]
    assert page.column("#candidates", "Rank") == [str(i + 1) for i in range(len(candidates))]
    latencies = sorted(candidate["p90_tpot_ms"] for candidate in candidates)
    for expected in [latencies, latencies[::-1]]:
        page.press("#candidates", "p90 TPOT (ms)")
        assert list(map(number, page.column("#candidates", "p90 TPOT (ms)"))) == close_to(expected)
    assert page.text("pre") == candidates[0]["command"]
    page.find("#command select").select_option(index=1)
    assert page.text("pre") == candidates[1]["command"]


def test_a_plan_for_a_budget_leads_with_goodput(show):
    page, plan = show("plan", FLEET, "--input-len 1000 --output-len 100 --total-gpus 2 --tpot 20")
    question, goodput = page.text("h1").split(": ")
    assert question.startswith("Highest goodput for llama-3.1-8b")
    assert number(goodput) == pytest.approx(plan["best"]["sustained"]["request_goodput"], rel=0.01)


def test_a_plan_without_an_answer_says_what_binds(show):
    page, plan = show("plan", FLEET, LOAD, "--tpot 0.01", status=1)
    assert page.text("h1") == "No fleet found for llama-3.1-8b"
    assert plan["error"][1:] in page.text()
    assert plan["hint"] in page.text()


def test_predictions_are_drawn_against_measurements(show):
    page, answer = show(VALIDATE)
    runs = [run for run in answer["runs"] if not run["infeasible"]]
    assert len(runs) == 4
    for metric, title in [("tpot", "Time per output token"), ("ttft", "Time to first token")]:
        expected = [(run[f"{metric}_ms"], run[f"predicted_{metric}_ms"]) for run in runs]
        assert page.chart(title).points() == close_to(expected)
    error = 100 * answer["summary"]["tpot"]["median_error"]
    assert number(page.text("h1")) == pytest.approx(error, abs=0.5)
    assert "runs.csv:2" in page.tooltip(page.chart("Time per output token").find(".point").first)
    assert page.column("#worst", "Source")[0] == "runs.csv:5"
    assert page.column("#infeasible", "Reason") == [answer["runs"][4]["infeasible"]]
    assert page.column("#by-engine", "Engine") == list(answer["by_engine"])


def test_validation_filters_and_colours(show):
    page, answer = show(VALIDATE)
    chart = page.chart("Time per output token")
    page.choose("GPU", answer["runs"][0]["gpu"])
    assert len(chart.points()) == 3
    page.press("#parity", "Engine")
    first, second, third = (mark.get_attribute("fill") for mark in chart.find(".point").all())
    assert first == third != second
    page.press("#parity", "vllm")
    assert [x for x, _ in chart.points()] == close_to([12])
    assert page.column("#worst", "Source") == ["runs.csv:3"]


def test_validation_of_only_infeasible_runs_keeps_their_source_as_text(show, tmp_path):
    header, *_, too_large = RUNS.splitlines()
    path = tmp_path / "<img src=x onerror=alert(1)>.csv"
    path.write_text(f"{header}\n{too_large}\n")
    page, _ = show("validate", [path.name])
    assert page.text("h1") == "No prediction can be compared, out of 1 measured run"
    assert page.column("#infeasible", "Source") == [f"{path.name}:2"]
    assert page.find("img").count() == 0
