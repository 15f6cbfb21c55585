"""Named loaders for the datasets and log files of one command."""

import os
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from sennbench.logs.catalogue import CATALOGUE, load_dataset, parse_dataset_names
from sennbench.logs.read import Source, load_log
from sennbench.models.data import Log, LogOptions
from sennbench.models.utils import InputError, ParameterError
from sennbench.planted import PLANTED_DATASETS, generate_planted_log, is_planted_run


def _derive_log_name(source: Source) -> str:
    """Derive a name from the file name. Catalogue names are reserved: their results are compared with the paper's."""
    if not isinstance(source, str | os.PathLike):
        return "log"
    stem = Path(Path(source).name.removesuffix(".zip").removesuffix(".gz")).stem
    name = re.sub(r"[^\w.-]+", "_", stem).strip(".-") or "log"
    return f"{name}_file" if name.lower() in (*CATALOGUE, "demo", *PLANTED_DATASETS) else name


def _make_planted_loaders(
    names: list[str], sources: Sequence[Source], options: LogOptions, seed: int | None
) -> dict[str, Callable[[], Log]]:
    if seed is None:
        raise InputError("--datasets: the planted logs are for bench run and bench compare only")
    if sources or not PLANTED_DATASETS.keys() >= set(names):
        raise InputError("--datasets: the planted logs have models of their own; run the other logs separately")
    if options.attributes:
        raise InputError("--attribute: the models of a planted log always read all its attributes")
    return {name: partial(generate_planted_log, PLANTED_DATASETS[name], seed) for name in names}


def make_log_loaders(
    datasets: str | None, sources: Sequence[Source], data_dir: Path | None, options: LogOptions, seed: int | None = None
) -> dict[str, Callable[[], Log]]:
    """Return a loader per log name. With neither `datasets` nor `sources`, the only log is the demo.

    `seed` generates the planted logs. A command that passes none does not accept them.
    """
    has_file_options = options.case_table is not None or options != LogOptions(attributes=options.attributes)
    if not sources and options.deadlines:
        problem = "is not a duration such as late:30d, and a deadline column requires a log file of your own"
        raise ParameterError("predict", f"late:{options.deadlines[0]}", problem)
    if not sources and has_file_options:
        raise InputError("reading options other than --attribute require --log")
    names = parse_dataset_names(datasets) if datasets is not None else [] if sources else ["demo"]
    if is_planted_run(names):
        return _make_planted_loaders(names, sources, options, seed)
    loaders = {name: partial(load_dataset, name, data_dir, options.attributes) for name in names}
    for source in sources:
        if (name := _derive_log_name(source)) in loaders:
            raise InputError(f"two logs would both be named {name}; rename one of the files")
        loaders[name] = partial(load_log, source, options)
    return dict(loaders)
