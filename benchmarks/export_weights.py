"""Copy the first seed of the paper's Helpdesk networks from a run's store: export_weights.py RUN_DIRECTORY.

tests/test_reproduction.py recomputes that log's rows of Tables 2-4 from them. Each file is named after the digest in
its model's record, so models that selected the same grid point share one.
"""

import shutil
import sys
from pathlib import Path

from sennbench.models.persistence import Checkpoint
from sennbench.records import read_records

MODEL_NAMES = ("tax", "senn", "senn-small-xi", "senn-by-loss", "senn-small-xi-by-loss")


def export_weights(run_directory: Path) -> None:
    records = read_records(run_directory)
    paths = {Checkpoint.load(path).weights_digest: path for path in (run_directory / "store" / "models").iterdir()}
    (run_directory / "weights").mkdir(exist_ok=True)
    for name in MODEL_NAMES:
        digest = records.models["helpdesk", name].weights_digest
        assert digest is not None
        shutil.copyfile(paths[digest], run_directory / "weights" / f"{digest}.safetensors")


if __name__ == "__main__":
    export_weights(Path(sys.argv[1]))
