"""How far a run has come. A checkpoint holds these fields, under MMF's names where it has any."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self


@dataclass
class Progress:
    num_updates: int = 0
    current_iteration: int = 0  # batches
    current_epoch: int = 1
    epoch_position: int = 0  # examples done in that epoch
    last_validated: int = 0
    best_update: int = 0  # 0 before the first validation
    best_iteration: int = 0
    best_metric_value: float = 0.0
    validated_on: str = ""  # a fingerprint of the data and settings behind that value

    @classmethod
    def of(cls, checkpoint: Mapping[str, Any]) -> Self:
        """Version 1 has no position, so its epoch starts anew."""
        stored = {"last_validated": checkpoint["num_updates"], **checkpoint}
        return cls(**{f.name: stored[f.name] for f in fields(cls) if f.name in stored})

    def note_validation(self, value: float, minimize: bool) -> bool:
        """Whether `value` is the best so far."""
        self.last_validated = self.num_updates
        best = self.best_metric_value
        is_best = not self.best_update or (value < best if minimize else value > best)
        if is_best:
            self.best_update, self.best_iteration = self.num_updates, self.current_iteration
            self.best_metric_value = value
        return is_best

    def take_best_from(self, other: Self) -> None:
        self.best_update, self.best_iteration = other.best_update, other.best_iteration
        self.best_metric_value, self.validated_on = other.best_metric_value, other.validated_on
