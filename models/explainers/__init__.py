"""The explainer interface, complement sampling, reference data, and the search that several explainers share."""

from sennbench.models.explainers.base import DELTA, Explainer, ExplainerOutput, Explanation, Failed, Instance, Subject
from sennbench.models.explainers.certified_search import CertifiedSearchExplainer
from sennbench.models.explainers.complements import ComplementSampler, ComplementSamplers
from sennbench.models.explainers.constraints import SamplingConstraints
from sennbench.models.explainers.mask_search import MaskSearch, Ranking, rank_by_score
from sennbench.models.explainers.mask_to_rule import convert_input_mask_to_rule, make_matching_condition
from sennbench.models.explainers.reference_data import ReferenceDataset, RuleMatcher, RuleStatistics
