from typing import Any, NotRequired, TypedDict, final, type_check_only

version: str

@type_check_only
class Output(TypedDict):
    text: str
    json: str  # May be there beside an error.
    notes: list[str]
    requests: list[dict[str, Any]]  # For each run, arrays or (names, array of places in them).
    error: NotRequired[tuple[str, str]]  # The message and the hint.

@final
class Flag:
    name: str
    aliases: list[str]
    placeholder: str
    help: str
    may_be_path: bool
    is_list: bool
    is_switch: bool

@final
class Command:
    name: str
    positional: str
    def flags(self) -> list[Flag]: ...
    def run(
        self, flags: list[tuple[str, str, list[bytes]]], keep_requests: bool, on_main_thread: bool
    ) -> Output:
        """Each flag is its name, what to call it in errors, and its values. Releases the GIL."""

def commands() -> list[Command]: ...
def add_package_folder(folder: bytes, /) -> None: ...
