"""The statement of how far to trust a model."""

import pytest

from sennbench.forecasting.trust_text import describe_trust
from sennbench.model_file import HoldoutReport
from sennbench.models.tasks.deadline_violation import DeadlineViolationTask
from sennbench.presentation.tasks import get_presenter

RISK_SCORES = {"real_rate": 0.2, "caught_in_riskiest_tenth": 0.35}


@pytest.mark.parametrize(
    ("scores", "decision_hits", "expected"),
    [
        (RISK_SCORES, {"high": [20, 15], "low": [80, 5]}, "high risk were late (15 of 20), against 20% of all"),
        (RISK_SCORES, {"high": [3, 3], "low": [97, 17]}, "only 3 cases high risk, too few to judge it; 20% of all"),
        (RISK_SCORES, {"low": [50, 0]}, "no case high risk"),
        (RISK_SCORES, None, "riskiest held 35% of the cases that were late"),  # an older model file
        (RISK_SCORES | {"real_rate": 0}, None, "cannot show how well it ranks"),
        ({"mae_days": 2.5, "range_coverage": 0.8}, None, "off by 2.5 days on average, against 4 days"),
    ],
)
def test_headline_states_what_the_report_holds(scores, decision_hits, expected):
    report = HoldoutReport(
        prefix_count=100, scores=scores, baseline_scores={"mae_days": 4}, decision_hits=decision_hits
    )
    assert expected in describe_trust(report, get_presenter(DeadlineViolationTask("5d"))).headline
