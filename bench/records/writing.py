"""Writing of a run's results. Stored results are never lost: a conflicting result becomes a separate variant."""

from operator import attrgetter
from pathlib import Path

import pandas as pd

from sennbench.models.utils import InputError, serialize
from sennbench.records import migrations, storage, variants
from sennbench.records.merging import merge_grids, merge_rows
from sennbench.records.reading import Records
from sennbench.records.schema import DatasetRecord, ModelRecord

_get_dataset_identity = attrgetter("name", "task_spec", "attributes", "digest", "settings")


def check_records_readable(run_directory: Path) -> None:
    """Raise `InputError` for a damaged or newer dataset.json or model.json, so that a run fails before any work."""
    for dataset_directory in storage.list_dataset_directories(run_directory):
        storage.read_dataset_record(dataset_directory)
        for model_directory in storage.list_model_directories(dataset_directory):
            storage.read_model_record(model_directory)


class RecordWriter:
    """The writer of one dataset's records. Threads and processes may share `run_directory`.

    The results are also added to `run_records`, which holds no rows of other runs.
    """

    def __init__(self, run_directory: Path, dataset: DatasetRecord, run_records: Records) -> None:
        self._run_directory = run_directory
        self._dataset = dataset
        self._run_records = run_records
        self._title = dataset.format_title()
        self._model_directories: dict[str, Path] = {}

    def _store_dataset(self) -> Path:
        dataset = self._dataset
        for directory in storage.list_dataset_directories(self._run_directory):
            stored_dataset = storage.read_dataset_record(directory)
            if _get_dataset_identity(stored_dataset) == _get_dataset_identity(dataset):
                if dataset.task_description and not stored_dataset.task_description:
                    path = directory / storage.DATASET_FILE
                    storage.write_json(path, storage.read_json(path) | serialize(dataset))
                return directory
        name = dataset.name if dataset.is_next_activity else f"{dataset.name} {dataset.task_spec}"
        directory = storage.find_unused_path(self._run_directory / "records", name)
        storage.write_json(directory / storage.DATASET_FILE, {"format": storage.FORMAT_VERSION} | serialize(dataset))
        return directory

    def _merge_into_file(self, path: Path, rows: pd.DataFrame) -> bool:
        """Return False if `rows` conflict with the file. A damaged file is renamed, and replaced by `rows`."""
        try:
            stored_rows = migrations.migrate_rows(storage.read_table(path), self._dataset.settings.seed)
        except InputError:
            if path.exists():
                path.rename(storage.find_unused_path(path.parent, path.name, ".damaged"))
            storage.write_table(path, rows)
            return True
        merged_rows = merge_rows(stored_rows, migrations.migrate_rows(rows, self._dataset.settings.seed))
        if merged_rows is not None and merged_rows is not stored_rows:
            storage.write_table(path, merged_rows)
        return merged_rows is not None

    def _store_model(self, dataset_directory: Path, model: ModelRecord, accuracy: pd.DataFrame) -> Path:
        content: dict = {"name": model.name, "weights": None} | serialize(model)  # "weights" is stored even if null
        for directory in storage.list_model_directories(dataset_directory):
            stored_model = storage.read_model_record(directory)
            is_same_model = (stored_model.name, stored_model.weights_digest) == (model.name, model.weights_digest)
            if is_same_model and self._merge_into_file(directory / storage.ACCURACY_FILE, accuracy):
                if model.search_rank > stored_model.search_rank:
                    stored_content = storage.read_json(path := directory / storage.MODEL_FILE)
                    grid = merge_grids(stored_content.get("grid", []), content.get("grid", []))
                    storage.write_json(path, stored_content | content | {"grid": grid})
                return directory
        directory = storage.find_unused_path(dataset_directory, model.name)
        storage.write_table(directory / storage.ACCURACY_FILE, accuracy)
        storage.write_json(directory / storage.MODEL_FILE, content)
        return directory

    def write_model(self, model: ModelRecord, accuracy: pd.DataFrame) -> None:
        """Store a model. `accuracy` has one row per seed and test case, or per seed and resample."""
        accuracy = storage.normalize_table(accuracy)
        with storage.lock_run_directory(self._run_directory):
            dataset_directory = self._store_dataset()
            directory = self._model_directories[model.name] = self._store_model(dataset_directory, model, accuracy)
            self._run_records.datasets[self._title] = self._dataset
            self._run_records.models[self._title, model.name] = model
            self._run_records.accuracy[self._title, model.name] = accuracy
            self._run_records.labels_by_path |= {dataset_directory: self._title, directory: model.name}

    def write_explanations(self, model_name: str, rows: pd.DataFrame) -> None:
        """Store one method's rows, one per seed, case and length, for a model that `write_model` has stored."""
        directory = self._model_directories[model_name]
        rows = storage.normalize_table(rows)
        method = variants.get_method_name(rows)
        with storage.lock_run_directory(self._run_directory):
            for path in storage.list_method_files(directory, method):
                if self._merge_into_file(path, rows):
                    break
            else:
                storage.write_table(path := storage.find_unused_path(directory, method, storage.TABLE_SUFFIX), rows)
            self._run_records.explanations[self._title, model_name, method] = rows
            self._run_records.labels_by_path[path] = method
