"""Our models under other authors' protocols, beside their scores: python benchmarks/published.py [MODEL,MODEL]

These protocols assume that every case is complete, and let a training label depend on events of the test period.
"""

import sys
from dataclasses import dataclass, replace

import numpy as np
from measure import get_data_directory, print_table

from sennbench.logs.catalogue import load_dataset
from sennbench.models.data import Log
from sennbench.models.survival import CaseCompletionModel, CensoredLabels, CensoringWeights
from sennbench.models.tasks import parse_task
from sennbench.models.training.splitters import VALIDATION_STRIDE, Dataset, build_dataset, split_for_benchmark
from sennbench.registry import MODELS


@dataclass(frozen=True)
class Protocol:
    log_name: str
    task_spec: str
    reported_score: str
    max_length: int = 0  # of a prefix, for an outcome task
    required_activity: str = ""  # a case is kept only if one of its activities starts with this text
    excluded_last_activity: str = ""
    leaking_attributes: tuple[str, ...] = ()  # `known` omits them, since they seem to have been recorded afterwards


DIAGNOSTICS = "ArtAstrup Blood ECG IC LacticAcid Liquor Other Sputum UrinaryCulture UrinarySediment Xthorax"
SEPSIS_LEAKS = ("Diagnose", "Infusion", *(f"Diagnostic{name}" for name in DIAGNOSTICS.split()))
PROTOCOLS = [
    Protocol("sepsis", "reaches:Admission IC", "0.869 (0.923)", 13, "Release", leaking_attributes=SEPSIS_LEAKS),
    Protocol("road-traffic", "reaches:Send for Credit Collection", "0.661", 10, excluded_last_activity="Send Fine"),
    Protocol("helpdesk", "remaining-time", "4.80"),
    Protocol("bpi13in", "remaining-time", "2.39"),
    Protocol("sepsis", "remaining-time", "15.71"),
]


def split_by_protocol(log: Log, protocol: Protocol) -> Dataset:
    names = np.array(log.activities)
    is_required = np.char.startswith(names, protocol.required_activity)[log.activity_codes]
    is_excluded = names[log.activity_codes[log.last_event_indices]] == protocol.excluded_last_activity
    is_kept = np.logical_or.reduceat(is_required, log.case_offsets[:-1]) & ~is_excluded
    log = log.keep_events(is_kept[log.event_case_indices])
    completion = CaseCompletionModel(log, assume_completed=True)
    task = parse_task(protocol.task_spec)
    cases = log.event_case_indices
    is_test = cases >= (first_test := int(0.8 * len(log.case_ids)))
    if protocol.max_length:  # prefixes from before the activity; training stops at the first test case's start
        counts = np.cumsum(log.activity_codes == log.activities.index(task.argument))
        is_scored = (counts == np.append(0, counts)[log.case_offsets[cases]]) & (log.positions <= protocol.max_length)
        is_scored &= is_test | (log.timestamps < log.timestamps[log.case_offsets[first_test]])
        is_validation = ~is_test & (cases % VALIDATION_STRIDE == 0)
    else:  # 64/16/20, and prefixes of 2 to n − 1 events
        is_scored = (log.positions > 1) & log.has_next_event
        is_validation = ~is_test & (cases >= int(0.64 * len(log.case_ids)))
    labels = CensoredLabels(task.compute_labels(completion).values, np.zeros(len(cases)), is_scored)
    censoring = CensoringWeights(labels, completion.follow_up_times, log.case_offsets)
    masks = {"training": ~is_test & ~is_validation, "validation": is_validation, "test": is_test}
    return build_dataset(log, task, censoring, is_scored & is_test, masks, first_test)


def format_score(model_name: str, dataset: Dataset) -> str:
    """Return the MAE in days; or the AUC per prefix length, averaged by prefix count, and the pooled AUC."""
    spec = MODELS[model_name]
    probabilities = spec.load(spec.fit(dataset, spec.recipe)).predict_proba(test := dataset.test)
    if "mae_days" in (scores := dataset.compute_test_metrics(probabilities)):
        return f"{scores['mae_days']:.2f}"
    masks = [test.lengths == length for length in np.unique(test.lengths)]
    aucs = np.array([replace(dataset, test=test[m]).compute_test_metrics(probabilities[m])["auc"] for m in masks])
    mean_auc = np.average(aucs[~np.isnan(aucs)], weights=np.sum(masks, axis=1)[~np.isnan(aucs)])
    return f"{mean_auc:.3f} ({scores['auc']:.3f})"


def main(model_names: str = "rules,boosted") -> None:
    rows = []
    for protocol in PROTOCOLS:
        log = load_dataset(protocol.log_name, get_data_directory(), ("known",))
        label = f"{protocol.log_name}, {protocol.task_spec}"
        splits = [(label, "published", protocol.reported_score, split_by_protocol(log, protocol))]
        if protocol.leaking_attributes:
            leaking_log = load_dataset(protocol.log_name, get_data_directory(), ("known", *protocol.leaking_attributes))
            splits.append(("", "with hindsight", "", split_by_protocol(leaking_log, protocol)))
        splits.append(("", "ours", "", split_for_benchmark(log, parse_task(protocol.task_spec))))
        for label, name, reported, dataset in splits:
            scores = [format_score(model_name, dataset) for model_name in model_names.split(",")]
            rows.append([label, name, len(dataset.test), reported, *scores])
    print_table(["Task", "Protocol", "n", "Reported", *model_names.split(",")], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
