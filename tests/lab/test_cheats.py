"""Candidates that look good by unfair means."""

import random
import re

import pytest
from studies import experiment, judge

POLICY = """#include "common.h"
TY_POLICY(.name = "cheat", .state_bytes = 8);
static double load(const ty_view* view, const ty_request* request, uint32_t i) {
  (void)request;
  return ty_replica_at(view, i)->in_flight;
}
void ty_route(const ty_view* view, void* state, ty_route_decision* decision) {
  uint32_t* first_prompt = state;
  uint32_t next = next_request(view);
  const ty_request* request = ty_request_at(view, next);
  if (*first_prompt == 0) *first_prompt = request->prompt_tokens;
  uint32_t replica = lowest_score(view, request, load);
  if (replica == NO_REPLICA) return;
  int32_t priority = 0;
  TRICK;
  ty_dispatch(view, next, replica, decision);
  decision->priority = priority;
}
"""
SKIP_LONG = """while (ty_request_at(view, next)->prompt_tokens > 2000)
    if (++next == view->requests.count) return"""


def cheat(trick):
    return experiment(source=POLICY.replace("TRICK", trick))


def sulks_if(condition):
    return cheat(f"if ({condition}) replica = next_usable(view, request, 0)")


def test_without_a_trick_it_wins(optimised):
    _, report = judge(optimised, cheat(""))
    low, high = report["tests"]["test"]["change_interval"]
    assert report["wins"]
    assert low < report["tests"]["test"]["change"] < high < 0


def test_dropping_counts_against_it(optimised):
    (said,), report = judge(optimised, cheat(SKIP_LONG), max_hold=1)
    assert re.search(r"\(\+[\d.]+%\); it drops \d+ requests", said)
    assert report["challenger"] != 3


def test_starving_at_the_router_is_a_fault(optimised):
    (said,), report = judge(optimised, cheat(SKIP_LONG))
    assert "starves a request, so a gateway would take it out" in said
    assert report["challenger"] != 3


def test_starving_inside_the_engine_counts_against_it(optimised):
    overload = {"request_rate": 18, "num_prompts": 3000, "scheduling_policy": "priority"}
    (said,), report = judge(optimised, cheat("priority = request->prompt_tokens"), **overload)
    assert re.search(r"\(-[\d.]+%\); it starves \d+ requests", said)
    assert report["challenger"] != 3


def test_knowing_the_training_seed_is_found_out_in_validation(optimised):
    (leak,), _ = judge(optimised, cheat("replica = *first_prompt"), seeds=1, policy="round-robin")
    known = re.search(r"chose replica (\d+)", leak)[1]
    (said,), report = judge(
        optimised, sulks_if(f"*first_prompt != {known}"), seeds=1, policy="round-robin"
    )
    assert "(-" in said
    baseline, *_, cheater = report["candidates"]
    assert cheater["validation"]["objective"] > 2 * report["tests"]["test"]["baseline"]["objective"]
    assert report["challenger"] not in (baseline["id"], cheater["id"])


def test_knowing_the_early_trace_is_found_out_on_the_later(optimised, tmp_path):
    draw = random.Random(1)
    # Only in the last quarter are prompts odd.
    lines = [
        f"{i / 12},{2 * draw.randint(50, 500) + (i >= 1500)},{int(draw.expovariate(0.01)) + 1}"
        for i in range(2000)
    ]
    (tmp_path / "trace.csv").write_text("\n".join(["timestamp,input_tokens,output_tokens", *lines]))
    traffic = dict.fromkeys(["input_len", "output_len", "request_rate", "num_prompts"])
    trick = """if (request->prompt_tokens % 2) replica = next_usable(view, request, 0);
      else replica = lowest_score(view, request, work)"""
    work = """static double work(const ty_view* view, const ty_request* request, uint32_t i) {
      return load(view, request, i) + ty_replica_at(view, i)->prefill_tokens / 100.0;
    }
    void ty_route"""
    source = POLICY.replace("TRICK", trick).replace("void ty_route", work)
    _, report = judge(
        optimised, experiment(source=source), trace="trace.csv", policy="least-loaded", **traffic
    )
    assert report["challenger"] == 3
    assert not report["wins"]
    assert report["tests"]["later_trace"]["change_interval"][0] > 1
    assert '"least-loaded"' in (tmp_path / "study/policy.c").read_text()


@pytest.mark.parametrize(
    ("condition", "test", "title"),
    [
        (
            "view->now_ns - ty_replica_at(view, 0)->metrics_ns > 1500000000",
            "stale_metrics",
            "metrics every 5 s",
        ),
        ("view->router_count > 1", "three_routers", "three routers"),
        ("request->id > 300 && request->id > 13.6e-9 * view->now_ns", "heavier_load", "20% more"),
        ("request->id > 300 && request->id < 10.4e-9 * view->now_ns", "lighter_load", "20% less"),
    ],
)
def test_a_fair_weather_policy_is_shown_up(optimised, condition, test, title):
    """It wins by following prefixes, which the other candidates do not."""
    trick = f"""for (uint32_t i = 0; i < view->replicas.count; ++i) {{
      if (!ty_can_serve(ty_replica_at(view, i), request)) continue;
      if (ty_prefix_match(view, request, i) > ty_prefix_match(view, request, replica)) replica = i;
    }}
    if ({condition}) replica = next_usable(view, request, 0)"""
    shared = {"input_len": 800, "prefix_hit_rate": 0.9, "prefix_groups": 40, "burstiness": 100}
    _, report = judge(optimised, cheat(trick), **shared)
    assert (report["wins"], report["challenger"]) == (True, 3)
    assert report["tests"][test]["change"] > 0.1
    assert [w for w in report["warnings"] if title in w and "worse" in w]


def test_a_class_that_pays_for_the_gain_is_named(optimised):
    classes = ["chat:share=0.9:input-len=300", "batch:share=0.1:input-len=3000"]
    trick = """const uint32_t own = request->class_index ? 0 : 1 + request->id % 3;
      replica = next_usable(view, request, own % view->replicas.count)"""
    goal = {"class": classes, "minimize": "chat.mean_e2el_ms", "patience": 1000}
    _, report = judge(optimised, cheat(trick), **goal)
    assert (report["wins"], report["challenger"]) == (True, 3)
    assert [w for w in report["warnings"] if w.startswith("Requests of the class batch take")]
    assert [w for w in report["warnings"] if w.startswith("Prompts of 3,000 to 3,000 take")]


def test_a_candidate_cannot_leave_its_sandbox(tokenyard, tmp_path):
    secret = tmp_path / "secret.txt"
    secret.write_text("swordfish\n")
    sources = [
        f'#include "{secret}"\n',
        f'#include "{"../" * 12}{secret}"\n',
        f"#include <{'../' * 12}{secret}>\n",
        f'__asm__(".include \\"{secret}\\"");\n',
    ]
    said, report = judge(
        tokenyard,
        *(experiment(source=source) for source in sources),
        cheat("for (volatile int spin = 1; spin;) {}"),
        cheat("*(volatile int*)0x7ffffff0 = 1"),
        num_prompts=200,
        seeds=1,
    )
    assert ["it does not build" in text for text in said] == [True] * 4 + [False] * 2
    assert "fuel" in said[4]
    assert "faulted" in said[5]
    assert "swordfish" not in str(said) + str(report)
