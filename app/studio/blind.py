"""What the studio keeps from listeners. It cannot tell a listener's browser from any other, so it closes to all."""

import secrets

from intempo.app.studio.workspace import Workspace


class Blind:
    def __init__(self) -> None:
        self.key = secrets.token_hex(5)  # printed in the terminal
        self.is_down = False  # over the other views, which name models and play the real clips
        self._passes: set[str] = set()  # cookies that show the results

    def lower(self) -> None:
        """Close the other views, and lock the results in every browser."""
        self.is_down = True
        self._passes.clear()

    def lift(self) -> None:
        self.is_down = False

    def pass_for(self, key: str) -> str | None:
        """Return a new pass to the results, or None if that is not the key."""
        if not secrets.compare_digest(key.encode(), self.key.encode()):
            return None
        self._passes.add(issued := secrets.token_hex())
        return issued

    def admits(self, shown: str) -> bool:
        return shown in self._passes


def blind_of(workspace: Workspace) -> Blind:
    return workspace.cached("blind", None, Blind)
