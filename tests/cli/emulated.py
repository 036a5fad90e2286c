"""What the tests of `emulate` and `replay` share."""

import time
import urllib.request

from prometheus_client.parser import text_string_to_metric_families

MODEL = "llama-3.1-8b"
EMULATE = f"emulate --port 0 --model {MODEL} --gpu h100"


def samples(url):
    with urllib.request.urlopen(url + "/metrics", timeout=30) as page:
        families = text_string_to_metric_families(page.read().decode())
        return [sample for family in families for sample in family.samples]


def metric(url, name, **labels):
    """The sum of vllm:NAME over the series that have these labels."""
    series = [each for each in samples(url) if each.name == "vllm:" + name]
    assert series, name
    return sum(each.value for each in series if labels.items() <= each.labels.items())


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
