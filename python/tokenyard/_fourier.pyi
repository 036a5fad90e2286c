from collections.abc import Sequence

def run(
    is_double: bool,
    sizes: Sequence[int],
    arrays: Sequence[int],
    threads: int,
    stream: int | None,
    /,
) -> None:
    """The fields of a Mix, with arrays as addresses. With a stream, on the current GPU."""
