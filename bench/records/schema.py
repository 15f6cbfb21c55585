"""The typed contents of dataset.json and model.json."""

from dataclasses import dataclass
from typing import Any

from sennbench.models.utils import stored

NEXT_ACTIVITY = "next-activity"
SHORT_DIGEST_LENGTH = 8


@dataclass(frozen=True)
class RecordSettings:
    profile: str = stored("profile")
    seed: int = stored("seed")  # the first seed
    draw_count: int = stored("draws")
    test_case_count: int = stored("test_cases")


@dataclass(frozen=True)
class ScoredCounts:
    case_count: int = stored("cases")
    prefix_count: int = stored("prefixes")


@dataclass(frozen=True)
class ExamplePrefix:
    case_index: int = stored("case")  # in chronological order
    activities: list[str] = stored("events")


@dataclass(frozen=True, kw_only=True)
class DatasetRecord:
    """One log with a task, attributes and settings."""

    name: str = stored("name")
    task_spec: str = stored("question")
    attributes: list[str] = stored("attributes")
    task_description: str | None = stored("predicted", None)
    split_note: str = stored("split_note", "")
    scored_counts: ScoredCounts | None = stored("tested", None)
    case_count: int = stored("cases")
    event_count: int = stored("events")
    activity_count: int = stored("activities")
    max_case_length: int = stored("max_case_length")
    digest: str = stored("digest")
    settings: RecordSettings = stored("settings")
    instance_count: int | None = stored("instances", None)
    examples: list[ExamplePrefix] = stored("examples", default_factory=list)
    variant_suffix: str = ""  # such as " (quick profile)"; assigned at load

    @property
    def label(self) -> str:
        return self.name + self.variant_suffix

    @property
    def is_next_activity(self) -> bool:
        return self.task_spec == NEXT_ACTIVITY

    def format_title(self, attribute_text: str | None = None) -> str:
        """Return a title such as `sepsis, late:30d, with Age (quick profile)`. `attribute_text` replaces `Age`."""
        parts = [self.name] if self.is_next_activity else [self.name, self.task_spec]
        if self.attributes:
            parts.append(f"with {attribute_text or ', '.join(self.attributes)}")
        return ", ".join(parts) + self.variant_suffix


@dataclass(frozen=True, kw_only=True)
class GridPointRecord:
    """One hyperparameter candidate. Only those at the selected learning rate have the three ξ trade-off fields."""

    learning_rate: float = stored("learning_rate")
    xi: float = stored("xi")
    surveyed_epoch_count: int | None = stored("surveyed_after_epochs", None)
    kept_pct: float | None = stored("kept_pct", None)
    agreement_pct: float | None = stored("agreement_pct", None)
    validation_accuracy: float | None = stored("validation_accuracy", None)
    train_losses: str = stored("train", "")  # one per epoch, separated by spaces
    validation_losses: str = stored("validation", "")


@dataclass(frozen=True, kw_only=True)
class ModelRecord:
    """One trained model. `name` and `weights_digest` (of the first seed) identify it; `config` is only informative."""

    name: str = stored("name")
    weights_digest: str | None = stored("weights")  # None for the baseline
    config: dict[str, Any] | None = stored("recipe", None)
    is_exhaustive: bool | None = stored("exhaustive", None)
    selection_metric: str | None = stored("selected_by", None)
    grid: list[GridPointRecord] | None = stored("grid", None)

    @property
    def search_rank(self) -> tuple[bool, int, bool]:
        """A sort key that grows with the thoroughness of the hyperparameter search."""
        return self.selection_metric == "accuracy", len(self.grid or []), bool(self.is_exhaustive)

    def list_surveyed_points(self) -> list[GridPointRecord]:
        """List the grid points that have the ξ trade-off fields, by increasing ξ."""
        return sorted((point for point in self.grid or [] if point.kept_pct is not None), key=lambda point: point.xi)
