class Error(Exception):
    """Bad input: `message` names the file, line and value, and `hint` says what to do."""

    def __init__(self, message: str, hint: str) -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\nhint: {self.hint}"


class InfeasibleError(Error):
    """No fleet meets a plan's objectives: `message` says what binds, and `hint` what would work."""
