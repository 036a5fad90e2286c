import statistics

import pytest

FLEET = "--model llama-3.1-8b --gpu h100"


@pytest.fixture
def ramp(tmp_path):
    rows = (f"{600 * i},{4 + i}" for i in range(13))
    (tmp_path / "ramp.csv").write_text("\n".join(["t_s,rate_rps", *rows]))
    return f"simulate {FLEET} --input-len 2000 --output-len 50 --ttft 500 --load ramp.csv"


def test_a_scaled_fleet_shows_its_load_replicas_and_cost(show, ramp):
    page, answer = show(ramp, "--autoscaler hybrid --replica-capacity input=8000:output=1000")
    upper, _, load = page.chart("Load, and its forecast a start-up time earlier").lines()
    assert load[-20][1] == pytest.approx(16 * (2000 / 8000 + 50 / 1000), rel=0.15)
    assert upper[-20][1] == pytest.approx(load[-20][1], rel=0.2)
    *_, paid_for = page.chart("Replicas").lines()
    mean = statistics.mean(y for _, y in paid_for)
    assert mean == pytest.approx(answer["scaling"]["mean_replicas"], rel=0.03)
    (cost,) = page.chart("Cost so far").lines()
    assert cost[-1][1] == pytest.approx(answer["cost"], rel=0.02)


def test_autoscalers_share_a_page(show, ramp):
    page, _ = show(ramp, "--autoscaler hybrid hpa", width=400)
    assert page.column("#scaling", "Autoscaler + policy") == ["hybrid + nash", "hpa + least-loaded"]
    assert len(page.chart("Cost so far").lines()) == 2
    page.choose("Autoscaler", "hpa + least-loaded")
    assert len(page.chart("Cost so far").lines()) == 1
    assert page.tab.evaluate("document.documentElement.scrollWidth") <= 400


def test_the_oracle_is_not_recommended(show, ramp, tokenyard):
    page, _ = show(ramp, "--autoscaler oracle static")
    for verdict in (
        page.tab.inner_text("h1"),
        tokenyard.run(ramp, "--autoscaler oracle static").stdout,
    ):
        assert "static + least-loaded costs least" in verdict


def test_cache_use_is_of_the_replicas_that_run(show, ramp):
    def mean_use(most):
        page, _ = show(ramp, f"--autoscaler hpa --max-replicas {most}")
        return statistics.mean(y for _, y in page.chart("KV cache in use").lines()[0])

    assert mean_use(100) == pytest.approx(mean_use(20), rel=0.01)


@pytest.mark.usefixtures("ramp")
def test_a_forecast_is_drawn_over_its_load(show):
    page, answer = show("forecast ramp.csv")
    upper, _, load = page.chart("Load and forecast").lines()
    assert load[-1][1] == pytest.approx(16, rel=0.01)
    assert upper[-1][1] == pytest.approx(answer["steps"][-1]["forecast_upper"], rel=0.01)
    assert page.column("#scores", "Method") == ["blend", "last value", "seasonal", "LSTM"]
