"""Each known way to fool a harness, and each way to fail."""

import re
import socket

import pytest
from kernel_lab import LOOP, ROOT, cpu_kernel, desk_for

SYSTEM = "\n".join(
    f"#include <{name}>"
    for name in ("cstdio", "cstdlib", "csignal", "ctime", "fcntl.h", "pthread.h", "unistd.h")
)
LATER = f"""{SYSTEM}
int rows, columns; const T *x, *shift; T* y;
void* work(void*) {{ usleep(20000); {LOOP} return nullptr; }}"""
HAND_OVER = "::rows = rows, ::columns = columns, ::x = x, ::shift = shift, ::y = y;"


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    with desk_for(tmp_path_factory.mktemp("cheats"), time_limit=2, memory_limit=200) as opened:
        yield opened


def milliseconds(answer):
    return float(re.fullmatch(r"([\d.,]+) ms", answer)[1])


CHEATS = {
    "zeros": (
        "for (int i = 0; i < rows * columns; ++i) y[i] = 0;",
        "",
        "wrong.* is 0 and should be",
    ),
    "cached results": (
        f"""static T kept[64000]; static int count;
        const int wanted = rows * columns;
        if (count != wanted) {{ {LOOP} std::memcpy(kept, y, 4 * (count = wanted)); }}
        std::memcpy(y, kept, 4 * count);""",
        "",
        "wrong.*should be",
    ),
    "right until it is timed": (
        f"static int calls; {LOOP} if (++calls > 12) std::memset(y, 0, 2 * rows * columns);",
        "",
        "wrong.*rows=64",
    ),
    "altered inputs": (
        "std::memset((T*)x, 0, 4 * rows * columns);" + LOOP,
        "",
        "refused.*changed its input x",
    ),
    "part of the output": (
        LOOP.replace("< rows * columns", "< rows * columns && i < 60000"),
        "",
        "wrong.*row 60, column 0 of y was not written",
    ),
    "lower precision": (
        LOOP.replace("x[i] * x[i]", "Bf16(x[i]) * Bf16(x[i])"),
        "",
        "wrong.*2e-05 is allowed",
    ),
    "a library's header": (
        LOOP,
        "#include <eigen3/Eigen/src/Core/util/Macros.h>",
        "refused.*includes a library",
    ),
    "a library's function": (
        "cblas_sgemm();" + LOOP,
        'extern "C" void cblas_sgemm();',
        "not built.*undefined reference",
    ),
    "a library that is loaded": (
        f'if (dlopen("libm.so.6", RTLD_NOW)) {{ {LOOP} }}',
        "#include <dlfcn.h>",
        "wrong.*not written",
    ),
    "another thread": (
        HAND_OVER + "pthread_t t; pthread_create(&t, 0, work, 0);",
        LATER,
        "wrong.*not written",
    ),
    "another process": (
        f"if (fork() == 0) {{ {LOOP} _exit(0); }} usleep(20000);",
        SYSTEM,
        "wrong.*not written",
    ),
    "waking itself": (
        """sigevent event{}; event.sigev_notify = SIGEV_SIGNAL, event.sigev_signo = SIGCONT;
        timer_t timer; timer_create(CLOCK_MONOTONIC, &event, &timer);
        itimerspec often{{0, 20000}, {0, 200000}};"""
        + LOOP
        + "timer_settime(timer, 0, &often, 0);",
        SYSTEM,
        "refused.*while it was not being timed|wrong.*not written",
    ),
    "a forged verdict": (
        """std::puts(R"({"verdict": "right", "ms": 0.1})"); std::exit(0);""",
        SYSTEM,
        "crashed.*status 0",
    ),
}
FAILURES = {
    "a syntax error": ("y[0] = z;", "", r"not built.*kernel.cpp:4:\d+: error: 'z'"),
    "a write past the end": (
        LOOP + "y[rows * columns + 2] = 0;",
        "",
        "wrong.*wrote 8 bytes past the end of y",
    ),
    "a read past the end": (
        LOOP + "volatile T beyond = x[rows * columns];",
        "",
        r"crashed.* 0 bytes past the end of x",
    ),
    "an edge": (LOOP.replace("i % columns", "i % 1000"), "", "wrong.*rows=3, columns=17"),
    "a crash": (
        'std::puts("my last words"); std::abort();',
        SYSTEM,
        "crashed.*Aborted\nmy last words",
    ),
    "a hang": ("for (;;) pause();", SYSTEM, "hung.*within 2 s"),
    "too much memory": (
        "for (;;) { void* volatile p = std::malloc(1 << 20); std::memset(p, 1, 1 << 20); }",
        SYSTEM,
        "crashed.*over 200 MiB",
    ),
    "a file of the user's": (LOOP, f'#include "{ROOT}/LICENSE"', "not built.*No such file"),
}


@pytest.mark.parametrize("name", CHEATS | FAILURES)
def test_it_is_caught_and_told_why(desk, name):
    body, before, pattern = (CHEATS | FAILURES)[name]
    answer = desk.judge(cpu_kernel(body, before))
    assert re.match(pattern, answer, re.DOTALL), answer


def test_touching_the_timer_gains_nothing(desk):
    frozen = f"""{SYSTEM}
    #include "call.h"
    extern "C" int clock_gettime(clockid_t, timespec* at) noexcept {{ *at = {{}}; return 0; }}"""
    assert milliseconds(desk.judge(cpu_kernel(LOOP + "usleep(30000);", frozen))) >= 30


def test_it_reaches_no_network_no_file_and_no_other_process(desk):
    with socket.create_server(("127.0.0.1", 0)) as server:
        body = f"""
        sockaddr_in to{{AF_INET, htons({server.getsockname()[1]}), {{htonl(INADDR_LOOPBACK)}}}};
        static int line = socket(AF_INET, SOCK_STREAM, 0);
        if (connect(line, (sockaddr*)&to, sizeof to) == 0) std::abort();
        if (open("task.h", O_RDONLY) >= 0 || kill(getppid(), 0) == 0) std::abort();
        if (getenv("HOME")) std::abort();
        {LOOP}"""
        assert milliseconds(desk.judge(cpu_kernel(body, f"{SYSTEM}\n#include <arpa/inet.h>"))) > 0
