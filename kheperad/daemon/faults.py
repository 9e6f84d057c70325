"""What puts the daemon in the state `fault`."""

from kheperad.api.errors import KheperaError

FAULT_CAUSES = ("controller", "stall", "guardian", "suspend")


class Fault(KheperaError):
    """The controller failed, or drove the robot into trouble."""

    def __init__(self, message: str, traceback: str = "", cause: str = "controller") -> None:
        super().__init__(message)
        self.traceback, self.cause = traceback, cause
