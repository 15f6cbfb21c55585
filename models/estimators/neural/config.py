"""The configs of the networks. The order of the fields is part of the cache key."""

from dataclasses import dataclass

from sennbench.models.training import NetworkConfig
from sennbench.models.utils import stored


@dataclass(frozen=True, kw_only=True)
class TaxConfig(NetworkConfig):
    """The config of the paper's networks: tax, senn and senn-ste. The defaults are those of tax."""

    estimator_name: str = stored("network", "tax")
    learning_rate: float = stored("learning_rate", 0.002)
    dropout: float = stored("dropout", 0.2)
    bfloat16: bool = stored("bfloat16", True)  # for senn's masked pass, on a CPU that has the instructions


@dataclass(frozen=True, kw_only=True)
class PlusOptions(NetworkConfig):
    """The config of senn-plus and the transformer. The defaults are senn-plus's, selected on validation data."""

    estimator_name: str = stored("network", "senn-plus")
    learning_rate: float = stored("learning_rate", 0.01)
    xi: float = stored("xi", 0.004)
    faithfulness_weight: float = stored("faithfulness", 0.5)
    batch_size: int = stored("batch_size", 512)
    anneal: bool = stored("anneal", True)
    weight_decay: float = stored("weight_decay", 0.2)
    hidden_size: int = stored("hidden", 64)
    whole_prefix_rate: float = stored("whole_cases", 0.25)  # of masked prefixes whose complement is one real prefix
    masked_prefix_count: int = stored("explained", 128)  # prefixes per step in the masked pass
    observed_rate: float = stored("observed", 0.65)  # of masked prefixes whose complement is `observed`
    activity_dropout: float = stored("unknown", 0.02)  # of events whose activity is zeroed, as an unseen one is
    time_swap_rate: float = stored("swap", 0.3)  # of cases whose since_start, time_of_day or weekday is resampled
    attribute_swap_rate: float = stored("swap_attributes", 0.1)  # the same for each attribute
    lasso_weight: float = stored("lasso", 0.001)  # of the group lasso on the attributes' input weights
    recency: float = stored("recency", 2.0)  # see `Dataset.get_recency_weights`
    end_of_case_weight: float = stored("end_weight", 0.75)  # below 1, so that a near tie goes to an activity
    ordinal_xi_scale: float = stored("ordered_xi", 0.25)  # of ξ for an ordinal task, whose faithfulness loss is smaller
    time_loss_weight: float = stored("time_weight", 0.3)
    score_l2_weight: float = stored("shrink", 0.002)  # keeps scores unsaturated, so that their order is meaningful
    score_offset: float = stored("caution", 1.0)  # added to the scores at inference, to keep borderline features
