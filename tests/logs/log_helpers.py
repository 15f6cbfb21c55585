import json

import pandas as pd

from sennbench.models.data import LogOptions
from sennbench.models.utils import deserialize, serialize


def round_trip_options(log):
    """Return the log's resolved options as a model file restores them."""
    return deserialize(LogOptions, json.loads(json.dumps(serialize(log.resolved_options))))


def format_traces(log):
    return "|".join(" ".join(case) for _, case in log.to_frame().groupby("case", sort=False)["activity"])


def get_fingerprint(log):
    return list(log.case_ids), log.digest


def get_values(log, name):
    return [None if pd.isna(value) else value for value in log.to_frame()[name]]


def make_frame(name, cells):
    return pd.DataFrame({"case": 1, "activity": "a", name: cells})
