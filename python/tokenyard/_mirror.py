"""Turns a command into a function."""

import functools
import inspect
import json
import logging
import sys
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from tokenyard import _core
from tokenyard._errors import Error, InfeasibleError
from tokenyard._keywords import Keywords
from tokenyard._records import Result, load

R = TypeVar("R", bound=Result)
T = TypeVar("T")

COMMANDS = {command.name: command for command in _core.commands()}
UNITS = {"MS": " (ms)", "SECONDS": " (seconds)", "PER_SECOND": " (a second)", "USD": " (dollars)"}
logger = logging.getLogger("tokenyard")


@dataclass(frozen=True)
class Reply:
    json: dict[str, Any]
    text: str
    notes: tuple[str, ...]
    requests: list[dict[str, Any]]

    def to(self, kind: type[R], **fields: object) -> R:
        return load(kind, self.json, text=self.text, notes=self.notes, **fields)


@dataclass(frozen=True)
class Call:
    command: _core.Command
    keywords: Keywords
    given: Mapping[str, object]

    def run(self, keep_requests: bool = False) -> Reply:
        on_main_thread = threading.current_thread() is threading.main_thread()
        output = self.command.run(self.keywords.to_flags(self.given), keep_requests, on_main_thread)
        answer = json.loads(output["json"] or "{}")
        notes = tuple(map(self.keywords.reword, output["notes"]))
        for note in notes:
            logger.warning("note: %s", note)
        if "error" in output:
            kind = InfeasibleError if "error" in answer else Error
            raise kind(*map(self.keywords.reword, output["error"]))
        return Reply(answer, output["text"], notes, output["requests"])


def with_this_python(call: Call) -> Call:
    """For a command that starts Python programs."""
    python = call.given.get("python") or sys.executable
    return replace(call, given={**call.given, "python": python})


def mirror(name: str, action: str = "") -> Callable[[Callable[..., T]], Callable[..., T]]:
    """Replaces a function's first parameter, a Call, by the flags of the command `name`.

    For a command that has several, `action` goes before the positional value.
    """
    command = COMMANDS[name]

    def decorate(function: Callable[..., T]) -> Callable[..., T]:
        keywords = Keywords(function.__name__, command)
        signature = inspect.signature(function)
        own = list(signature.parameters.values())[1:]
        positional = command.positional.replace("-", "_")

        @functools.wraps(function)
        def mirrored(*values: object, **given: object) -> T:
            if len(values) > bool(positional):
                but = f" but {positional}" if positional else ""
                raise TypeError(f"{function.__name__}() takes all its arguments{but} by keyword")
            if values and positional in given:
                raise TypeError(f"{function.__name__}() got multiple values for {positional!r}")
            if values:
                given[positional] = values[0]
            if action:
                value = given.get(positional)
                given[positional] = [action] if value is None else [action, value]
            options = {each.name: given.pop(each.name) for each in own if each.name in given}
            return function(Call(command, keywords, given), **options)

        parameters = [*flag_parameters(keywords, positional), *own]
        vars(mirrored)["__signature__"] = signature.replace(parameters=parameters)
        mirrored.__doc__ = f"{inspect.getdoc(function) or ''}\n\n{describe(keywords)}"
        return mirrored

    return decorate


def flag_parameters(keywords: Keywords, positional: str) -> list[inspect.Parameter]:
    kinds = inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [
        inspect.Parameter(name, kinds[name == positional], default=None, annotation=each.annotation)
        for each in keywords.all
        for name in each.names
    ]
    return sorted(parameters, key=lambda parameter: parameter.kind)


def describe(keywords: Keywords) -> str:
    lines = [
        "Defaults are in brackets, and None is the same as leaving a keyword out.",
        "",
        "Args:",
    ]
    for keyword in keywords.all:
        name, *aliases = keyword.names
        also = f" (also {', '.join(aliases)})" if aliases else ""
        unit = UNITS.get(keyword.flag.placeholder, "")
        lines.append(f"    {name}{unit}: {keywords.reword(keyword.flag.help)}{also}")
    return "\n".join(lines)
