"""Loading of a run directory's records."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from sennbench.models.utils import InputError
from sennbench.records import migrations, storage, variants
from sennbench.records.schema import DatasetRecord, ModelRecord


@dataclass
class Records:
    """Records by (dataset title, model label, method label). A label is a name plus a variant suffix.

    Labels are for display and lookup only. The names are in `name` of each record, and in the column `method`.
    """

    datasets: dict[str, DatasetRecord] = field(default_factory=dict)
    models: dict[tuple[str, str], ModelRecord] = field(default_factory=dict)
    accuracy: dict[tuple[str, str], pd.DataFrame] = field(default_factory=dict)
    explanations: dict[tuple[str, str, str], pd.DataFrame] = field(default_factory=dict)
    labels_by_path: dict[Path, str] = field(default_factory=dict)


def check_has_records(run_directory: Path) -> None:
    if not storage.list_dataset_directories(run_directory):
        raise InputError(f"{run_directory} contains no records; pass the directory that a run wrote with --out")


def _read_models(records: Records, dataset_directory: Path, title: str) -> None:
    first_seed = records.datasets[title].settings.seed
    models = {path: storage.read_model_record(path) for path in storage.list_model_directories(dataset_directory)}
    for directory, model, model_suffix in variants.MODEL_POLICY.assign_suffixes(models):
        model_label = records.labels_by_path[directory] = model.name + model_suffix
        records.models[title, model_label] = model
        records.accuracy[title, model_label] = storage.read_table(directory / storage.ACCURACY_FILE)
        tables = {path: storage.read_table(path) for path in storage.list_method_files(directory)}
        for path, rows, method_suffix in variants.METHOD_POLICY.assign_suffixes(tables):
            method_label = records.labels_by_path[path] = variants.get_method_name(rows) + method_suffix
            rows = migrations.add_missing_columns(migrations.migrate_rows(rows, first_seed))
            records.explanations[title, model_label, method_label] = rows


def read_records(run_directory: Path) -> Records:
    records = Records()
    datasets = {path: storage.read_dataset_record(path) for path in storage.list_dataset_directories(run_directory)}
    for directory, dataset, suffix in variants.DATASET_POLICY.assign_suffixes(datasets):
        dataset = replace(dataset, variant_suffix=suffix)
        title = records.labels_by_path[directory] = dataset.format_title()
        records.datasets[title] = dataset
        _read_models(records, directory, title)
    return records
