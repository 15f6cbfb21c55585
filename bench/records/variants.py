"""Labels for records of one name that cannot be merged.

The most thorough variant is labelled with the name alone. Each other gets a suffix that lists its differences.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from sennbench.records.merging import LIMIT_COLUMNS
from sennbench.records.migrations import get_verifier_version
from sennbench.records.schema import SHORT_DIGEST_LENGTH, DatasetRecord, ModelRecord
from sennbench.settings import PROFILES


@dataclass(frozen=True)
class VariantPolicy[T]:
    get_name: Callable[[T], str]
    get_rank: Callable[[T], tuple]  # larger is more thorough
    list_traits: Callable[[T], list[str]]  # in a fixed order; empty strings are ignored

    def assign_suffixes(self, records: dict[Path, T]) -> Iterator[tuple[Path, T, str]]:
        """Yield each path, record and a suffix that makes its label unique. `records` is ordered oldest first."""
        groups: dict[str, list[Path]] = {}
        for path, record in records.items():
            groups.setdefault(self.get_name(record), []).append(path)
        labels: set[str] = set()
        for name, paths in groups.items():
            paths.sort(key=lambda path: self.get_rank(records[path]), reverse=True)
            primary_traits = self.list_traits(records[paths[0]])
            for path in paths:
                traits = [trait for trait in self.list_traits(records[path]) if trait and trait not in primary_traits]
                suffix = f" ({', '.join(traits)})" if traits else ""
                repetition = 1
                while name + suffix in labels:
                    repetition += 1
                    suffix = f" ({', '.join([*traits, f'repeat {repetition}'])})"
                labels.add(name + suffix)
                yield path, records[path], suffix


def _get_dataset_rank(dataset: DatasetRecord) -> tuple:
    settings = dataset.settings
    return list(PROFILES).index(settings.profile), settings.draw_count, settings.test_case_count


def _list_dataset_traits(dataset: DatasetRecord) -> list[str]:
    settings = dataset.settings
    default_counts = [limits.test_case_count for limits in PROFILES.values()]
    return [
        f"log {dataset.digest[:SHORT_DIGEST_LENGTH]}",
        f"{settings.profile} profile",
        f"seed {settings.seed}",
        f"{settings.draw_count} draws",
        "" if settings.test_case_count in default_counts else f"{settings.test_case_count} test cases",
    ]


def _list_model_traits(model: ModelRecord) -> list[str]:
    return [
        f"by {model.selection_metric}",
        f"{len(model.grid or [])} grid points",
        "exhaustive" if model.is_exhaustive else "halving",
        f"weights {model.weights_digest[:SHORT_DIGEST_LENGTH]}" if model.weights_digest else "",
    ]


def get_method_name(rows: pd.DataFrame) -> str:
    return rows["method"].iloc[0]


def _get_method_rank(rows: pd.DataFrame) -> tuple:
    completed = rows[~rows["status"].isin([*LIMIT_COLUMNS, "error"])]
    return get_verifier_version(rows), len(completed.drop_duplicates(["case", "length"])), len(completed)


def _list_method_traits(rows: pd.DataFrame) -> list[str]:
    templates = {"version": "version {}", "timeout": "timeout {:g} s", "memory_gb": "{:g} GB"}
    names = [name for name in templates if name in rows and rows[name].count()]
    traits = [templates[name].format(rows[name].dropna().max()) for name in names]
    return [*traits, f"verifier {get_verifier_version(rows)}"]


DATASET_POLICY = VariantPolicy(DatasetRecord.format_title, _get_dataset_rank, _list_dataset_traits)
MODEL_POLICY = VariantPolicy[ModelRecord](lambda model: model.name, lambda model: model.search_rank, _list_model_traits)
METHOD_POLICY = VariantPolicy(get_method_name, _get_method_rank, _list_method_traits)
