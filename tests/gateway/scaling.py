"""What the tests of live scaling share."""

import re
import threading

from gateway_client import eventually

# One request a second, of 1,000 tokens in and 100 out, is a hundredth of a replica.
CAPACITY = "--replica-capacity input=200000:output=20000"
BRISK = "--scale-interval 0.2 --startup-time 1 --scale-down-cooldown 0.6"
REACTIVE = f"--autoscaler reactive {CAPACITY} {BRISK}"
OUTSIDE_ANY_CLUSTER = {"KUBERNETES_SERVICE_HOST": "", "KUBERNETES_SERVICE_PORT": ""}


def gauges(running=0, waiting=0, requests=0):
    return (
        f"vllm:num_requests_running {running}\nvllm:num_requests_waiting {waiting}\n"
        f"vllm:prompt_tokens_total {1000 * requests}\n"
        f"vllm:generation_tokens_total {100 * requests}\nvllm:request_success_total {requests}\n"
    )


def scale(gateway):
    return gateway.get("/scale", port=gateway.admin_port).json()


def decisions(gateway):
    """From, to and the reason of each that has been logged."""
    found = re.findall(r"scale \(\w+\): (\d+) -> (\d+), ([\w-]+)", gateway.service.log)
    return [(int(before), int(after), reason) for before, after, reason in found]


def let_decide(gateway, count=8):
    """Waits for more decisions than a cool-down lasts, and returns them."""
    start = len(decisions(gateway))
    eventually(lambda: len(decisions(gateway)) >= start + count)
    return decisions(gateway)[start:]


def policy_file(folder, body, name="fixed"):
    """A policy whose scale function has this body."""
    (folder / f"{name}.c").write_text(
        f'#include <tokenyard/policy.h>\nTY_POLICY(.name = "{name}", .summary = "a test");\n'
        "void ty_scale(const ty_view* view, void* state, ty_scale_decision* decision) {\n"
        f"  (void)view, (void)state, (void)decision;\n  {body}\n}}\n"
    )
    return f"{name}.c"


class Background:
    """Calls `action` again and again while it is entered."""

    def __init__(self, action, gap=0.02):
        self.action, self.gap = action, gap
        self.done = threading.Event()
        self.results = []
        self.fault = None

    def _run(self):
        try:
            while not self.done.wait(self.gap):
                self.results.append(self.action())
        except Exception as fault:
            self.fault = fault

    def __enter__(self):
        self.thread = threading.Thread(target=self._run)
        self.thread.start()
        return self

    def __exit__(self, *exception):
        self.done.set()
        self.thread.join()
        if self.fault:
            raise self.fault
