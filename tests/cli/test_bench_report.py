"""`tokenyard bench report` and `bench memory`, which need no framework."""

import json

import pytest

GIB = 2**30


@pytest.fixture
def machines(root, tmp_path):
    """A CPU's results, and a GPU's: eight times as fast, and twice that in TensorFlow."""
    results = json.loads((root / "tests/fuzz/seeds/results/version-1.json").read_text())
    (tmp_path / "cpu.json").write_text(json.dumps(results))
    name = "<b>card</b>"
    results["devices"][0] |= {
        "label": name,
        "name": name,
        "host": "b",
        "profile": 'base = "l4"',
        "price_per_hour": 0.36,
    }
    fast = results["cases"][0] | {"device": name, "median_ms": 5}
    results["cases"] = [
        fast,
        fast | {"framework": "tensorflow", "median_ms": 2.5, "outputs": [6.006]},
    ]
    (tmp_path / "gpu.json").write_text(json.dumps(results))


def cases_of(report):
    return {
        (each["device"], each["framework"]): each
        for each in report["cases"]
        if not each["for_memory"]
    }


def test_machines_are_merged_and_an_absent_gpu_is_predicted(tokenyard, machines):
    words = "bench report gpu.json cpu.json --epoch-samples 8000 --gpu t4"
    report = tokenyard.json(words)
    cases = cases_of(report)
    card, other, absent = (
        cases[key]
        for key in [("<b>card</b>", "pytorch"), ("<b>card</b>", "tensorflow"), ("T4", "pytorch")]
    )
    assert report["baseline"] == "box"
    assert (card["speedup"], card["epoch_s"], card["epoch_cost"]) == pytest.approx((8, 5, 0.0005))
    assert card["prediction_error"] == pytest.approx(card["predicted_ms"] / 5 - 1)
    assert (other["speed_over_pytorch"], other["output_difference"]) == pytest.approx((2, 0.001))
    assert (absent["status"], absent["median_ms"]) == ("predicted", None)
    assert absent["speedup"] == pytest.approx(40 / absent["predicted_ms"])
    # 100 MB, and 25 MB a sample, in nine tenths of 15 GiB.
    assert report["memory"][0]["largest_batches"][2]["batch_size"] == (13.5 * GIB - 1e8) // 25e6

    text = tokenyard.run(words).stdout
    for words in (
        "<b>card</b> trains 8.00× as fast as box",
        "T4 is predicted to train",
        "not run",
        "no compiler",
    ):
        assert words in text


def test_a_report_can_be_merged_again(tokenyard, machines, tmp_path):
    first = tokenyard.run("bench report cpu.json gpu.json --gpu t4 --json").stdout
    (tmp_path / "both.json").write_text(first, encoding="utf-16")
    again = tokenyard.run("bench report both.json cpu.json --gpu t4 --json")
    assert again.stdout == first
    assert "cpu.json replaces 2 cases" in again.stderr


def test_like_devices_of_two_hosts_stay_apart_and_take_a_price(tokenyard, machines, tmp_path):
    (tmp_path / "twin.json").write_text((tmp_path / "cpu.json").read_text().replace('"a"', '"c"'))
    devices = tokenyard.json("bench report cpu.json twin.json --gpu-price cpu=2")["devices"]
    assert [(each["label"], each["price_per_hour"]) for each in devices] == [
        ("box on a", 2),
        ("box on c", 2),
    ]


def test_the_papers_figures_stand_beside_our_prediction(tokenyard):
    paper = tokenyard.json("bench report --preset paper")["paper"]
    assert [each["published_ms"] for each in paper] == pytest.approx([153, 659, 233, 510])
    assert all(each["predicted_ms"] > 0 for each in paper)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"version": 1', '"version": 2', "newer than this release"),
        ('"median_ms": 40', '"median_ms": "40"', "cases[0]: median_ms is missing, or not a number"),
        ('"conv6"', '"lenet"', "one of conv6, vgg16"),
        ('"label": "box"', '"label": "x"', "the label of a measured one"),
        ("memory_gib", "memory", "devices[0]: profile:2: memory is not a known key"),
    ],
)
def test_a_bad_file_is_named_with_its_place(tokenyard, machines, tmp_path, old, new, complaint):
    (tmp_path / "bad.json").write_text((tmp_path / "cpu.json").read_text().replace(old, new))
    assert complaint in tokenyard.error("bench report bad.json")


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("bench report", "nothing to report"),
        ("bench report cpu.json --html ./cpu.json", "would replace"),
        ("bench report cpu.json --gpu-price t4=1", "'t4' is not in use"),
        ("bench report --gpu t4 --network vgg", "vgg16"),
        ("bench models --image-size 100", "multiple of 32"),
        ("bench models --python false", "no Python here has PyTorch or TensorFlow"),
        ("bench memory --gpu t4", "needs a table with the column batch_size"),
        ("bench memory cpu.json", "needs a column year or batch_size"),
    ],
)
def test_bad_flags_are_named(tokenyard, machines, words, complaint):
    assert complaint in tokenyard.error(words)


def test_the_page_shows_each_case_and_keeps_names_as_text(show, machines):
    page, _ = show("bench report cpu.json gpu.json --preset paper --network conv6 --task train")
    assert page.text("h1") == "<b>card</b> trains 8.00× as fast as box"
    assert page.find(".step.measured").count() == 3
    assert page.column("#cases", "Status").count("predicted only") == 2
    assert page.column("#paper", "Published") == ["153 ms"]


def test_memory_is_projected_by_year(show, tmp_path):
    rows = "".join(f"{2020 + i};{8 + 4 * i}\n" for i in range(5))
    (tmp_path / "cards.csv").write_text("Year;Memory (GB)\n" + rows)
    page, found = show("bench memory cards.csv --year 2030")
    assert found["trend"]["projections"][0]["bytes"] == pytest.approx(48 * GIB)
    assert page.text("h1") == "48.0 GiB in 2030, by a polynomial of degree 1"


def test_a_heading_with_control_codes_is_shown_escaped(tokenyard, tmp_path):
    (tmp_path / "odd.csv").write_text("b\x1btch,memory_mib\n8,910\n")
    assert "\x1b" not in tokenyard.error("bench memory odd.csv")


def test_the_presets_give_a_trend_whose_interval_widens(tokenyard):
    trend = tokenyard.json("bench memory")["trend"]
    assert len(trend["points"]) == len(tokenyard.json("list")["gpus"])
    assert trend["error_bytes"][trend["degree"]] == min(trend["error_bytes"])
    widths = [high - low for low, high in (each["interval_bytes"] for each in trend["projections"])]
    assert 0 < widths[0] < widths[1] < widths[2]


def test_memory_is_projected_by_batch(show, tmp_path):
    (tmp_path / "peaks.csv").write_text("batch_size,memory_gib\n2,2\n4,2.8\n")
    page, _ = show("bench memory peaks.csv --gpu t4")
    assert page.column("#limits", "Largest batch") == ["30"]
