"""The C++ suite, tests/fourier/suite."""

import pytest
from launchers import BUILD, passed, run, suite


@pytest.mark.parametrize(
    ("preset", "name"),
    [
        ("release", "fourier_suite"),
        ("sanitizers", "fourier_suite"),
        ("release", "fourier_suite_emulated"),
    ],
)
def test_the_kernels(preset, name):
    plugins = {"TOKENYARD_EP_PLUGINS": str(BUILD / "release" / "lib" / "emulated")}
    assert len(passed(run(suite(preset, name), "--threads", 1, env=plugins))) == 2
