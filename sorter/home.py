"""What a machine keeps for itself, in one folder beside its config."""

import hashlib
import secrets
import threading
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from sorter.config.schema import Config, Name
from sorter.errors import InputError
from sorter.files import made_folder, read_bytes, write_whole

MOST_STATE_BYTES = 64 * 1024
UNNAMED_LOT = "unnamed"

_changing = threading.Lock()


class State(BaseModel):
    """Kept apart from the records, so that it outlives a power cut and a damaged database."""

    format: int = 1
    lot: Name = UNNAMED_LOT
    product: Name | None = None
    flaps_tested_for: str = UNNAMED_LOT
    flap_has_failed: bool = False
    unseen_kinds: list[Name] = []  # of which a pour counted next to nothing
    # What calibration wrote into the config without its being measured.
    guessed_mm_per_pixel: float | None = None
    guessed_gates_mm: dict[str, float] = {}

    def guesses_in(self, config: Config) -> tuple[bool, list[str]]:
        """Whether the scale, and which lanes' distances, have not been changed since."""
        lanes = [lane.name for lane in config.lanes if self.guessed_gates_mm.get(lane.name) == lane.gate_distance_mm]
        return self.guessed_mm_per_pixel == config.camera.mm_per_pixel, lanes


def metrics_token(token: str) -> str:
    """It opens only the metrics and the health check, so a monitoring server cannot move a servo."""
    return hashlib.sha256(f"metrics {token}".encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Home:
    config: Path

    @property
    def folder(self) -> Path:
        return self.config.absolute().with_name(f"{self.config.stem}-data")

    def __truediv__(self, name: str) -> Path:
        return self.folder / name

    def state(self) -> State:
        path = self / "state.json"
        try:
            return State.model_validate_json(read_bytes(path, "state", MOST_STATE_BYTES)) if path.exists() else State()
        except ValidationError as error:
            raise InputError(f"{path} is damaged. Delete it, then choose the product and the lot again.") from error

    def change(self, **changes: object) -> State:
        with _changing:
            try:
                state = State.model_validate(self.state().model_dump() | changes)
            except ValidationError as error:
                raise InputError("A name has 1 to 100 characters.") from error
            self.write("state.json", state.model_dump_json(indent=1).encode())
        return state

    def note_pour(self, label: str, was_seen: bool) -> None:
        known = self.state().unseen_kinds
        if was_seen == (label in known):
            self.change(unseen_kinds=[kind for kind in known if kind != label] + [label] * (not was_seen))

    def token(self) -> str:
        """Made once, so that a link on a phone goes on working."""
        path = self / "token"
        if not path.exists():
            self.write(path.name, secrets.token_urlsafe(16).encode(), mode=0o600)
        if not (token := read_bytes(path, "token", 1024).decode(errors="replace").strip()):
            raise InputError(f"{path} is empty. Delete it, and a new token will be made.")
        return token

    def write(self, name: str, content: bytes, mode: int = 0o644) -> Path:
        path = self / name
        made_folder(path.parent)
        write_whole(path, content, mode)
        return path
