"""The table that `Model.explain` returns."""

import numpy as np
import pandas as pd

from sennbench.forecasting.explained_predictions import ExplainedPredictions
from sennbench.forecasting.explanation_text import format_sentences
from sennbench.models.features import Prefixes, Rule
from sennbench.models.utils import find_unique_rows, group_indices, to_object_array


def _list_facts(rule: Rule, prefixes: Prefixes) -> np.ndarray:
    """Return lists (prefixes,) of the values that `rule` reads, for prefixes of one length. Equal lists are shared."""
    features = prefixes.schema.features
    mask = rule.get_feature_mask(prefixes[:1])
    mask[1:, [feature.is_case_level for feature in features]] = False
    rows, columns = np.nonzero(mask)
    values = prefixes.values[prefixes.ends[:, None] - (len(mask) - 1 - rows), columns]
    first_indices, inverse = find_unique_rows(np.zeros(len(values), int), *values.T)
    sources = [(row + 1, features[column]) for row, column in zip(rows.tolist(), columns.tolist(), strict=True)]
    fact_lists = [
        [
            {
                "event": event,
                "attribute": feature.label,
                "value": feature.to_json_value(value) if value == value else None,
            }
            for (event, feature), value in zip(sources, row, strict=True)
        ]
        for row in values[first_indices].tolist()
    ]
    return to_object_array(fact_lists)[inverse]


def build_explanation_table(explained: ExplainedPredictions) -> pd.DataFrame:
    prefixes = explained.predictions.state.prefixes
    explanations = explained.explanations
    indices = explained.explanation_indices
    facts = np.empty(len(prefixes), object)
    for group in group_indices(find_unique_rows(indices, prefixes.lengths)[1]):
        facts[group] = _list_facts(explanations[indices[group[0]]].rule, prefixes[group])
    guarantees = explained.expand_to_cases([explanation.guarantee for explanation in explanations])
    statistics = [explanation.statistics for explanation in explanations]
    case_counts = pd.array([row.case_count if row else None for row in statistics], "Int64")
    forecast_columns, status_columns = explained.predictions.build_columns()
    return pd.DataFrame(
        {
            **forecast_columns,
            "facts": facts,
            "verified": guarantees != "unchecked",
            "unseen_activities": explained.unseen_activities,
            "explanation": format_sentences(explained),
            **status_columns,
            "rule": explained.expand_to_cases(
                [explanation.rule.to_json(prefixes.schema) for explanation in explanations]
            ),
            "guarantee": guarantees,
            "past_cases": case_counts[indices],
            "past_share": np.array([round(row.hit_rate, 4) if row else np.nan for row in statistics])[indices],
            **explained.predictions.build_context_columns(),
        }
    )
