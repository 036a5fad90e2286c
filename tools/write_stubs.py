"""Writes tokenyard/_commands.pyi, with every keyword, from a freshly built tokenyard._core."""

import importlib
import importlib.util
import inspect
import sys
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType

ROOT = Path(__file__).resolve().parent.parent

HEADER = """\
# Written by the build, from the commands' flags.

import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias, overload

import numpy as np

import tokenyard

Integer: TypeAlias = int | np.integer[Any]
Number: TypeAlias = float | np.integer[Any] | np.floating[Any]
Path: TypeAlias = str | os.PathLike[str]
Switch: TypeAlias = bool | np.bool_
"""

ONE, SEVERAL = "tokenyard.Simulation", "tokenyard.Comparison"

# Where arguments decide the type of the result: their declarations, and that type.
OVERLOADS = {
    "simulate": [
        (["policy: None = None", "autoscaler: None = None"], ONE),  # First, for **keywords.
        (['policy: Literal["all"]'], SEVERAL),
        (['autoscaler: Literal["all"]'], SEVERAL),
        (["policy: Path | None = None", "autoscaler: str | None = None"], ONE),
        (["policy: Iterable[Path]"], SEVERAL),
        (["autoscaler: Iterable[str]"], SEVERAL),
    ]
}


def import_commands(core_path: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location("tokenyard._core", core_path)
    assert spec
    assert spec.loader
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])
    sys.path.insert(0, str(ROOT / "python"))
    return importlib.import_module("tokenyard._commands")


def declare(function: Callable[..., object], result: str, special: Sequence[str] = ()) -> str:
    parameters = inspect.signature(function).parameters.values()
    lines = []
    for each in parameters:
        if each.kind == each.KEYWORD_ONLY and "*" not in lines:
            lines.append("*")
        annotation = getattr(each.annotation, "__name__", each.annotation)
        usual = f"{each.name}: {annotation} = {each.default!r}"
        lines.append(next((own for own in special if own.startswith(f"{each.name}:")), usual))
    # The overloads overlap, as "all" is a string, and a string is an iterable of them.
    head = f"@overload\ndef {function.__name__}(  # type: ignore[overload-overlap, unused-ignore]"
    docstring = textwrap.indent(f'r"""{function.__doc__}\n"""', "    ")
    return "\n".join(
        [
            head if special else f"def {function.__name__}(",
            *(f"    {line}," for line in lines),
            f") -> {result}:",
            f"{docstring}\n",
        ]
    )


def main() -> None:
    core_path, out = sys.argv[1:]
    commands = import_commands(core_path)
    parts = [HEADER]
    for name, function in vars(commands).items():
        if not inspect.isfunction(function) or function.__module__ != commands.__name__:
            continue
        if name in OVERLOADS:
            parts += [declare(function, result, special) for special, result in OVERLOADS[name]]
        else:
            result = inspect.formatannotation(inspect.signature(function).return_annotation)
            parts.append(declare(function, result))
    Path(out).write_text("\n".join(parts), encoding="utf-8")


if __name__ == "__main__":
    main()
