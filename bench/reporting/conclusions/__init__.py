"""The conclusions as sentences: whether the paper was reproduced, the best explainers, and the systems to deploy."""

from collections import Counter

from sennbench.presentation.formatting import format_count
from sennbench.reporting import paper
from sennbench.reporting.conclusions.explainer_ranking import (
    CLEAR,
    NOT_CLEAR,
    RANKING_VERDICTS,
    SCORE,
    TIE,
    ExplainerRanking,
    rank_explainers,
)
from sennbench.reporting.conclusions.paper_claims import NOT_RUN, VERDICTS, evaluate_claims, is_paper_dataset
from sennbench.reporting.conclusions.pareto_front import ON_FRONT, System, compare_systems
from sennbench.reporting.summary import ResultSummary, is_conclusive, is_paper_task, is_quick_profile

QUICK_PROFILE_WARNING = (
    "The quick profile only shows that everything runs: its models are barely trained, so it gives no verdict."
)


def describe_reproduction(summary: ResultSummary) -> list[str]:
    counts = Counter(result.verdict for result in evaluate_claims(summary))
    logs = summary.filter_datasets(is_paper_dataset).datasets
    if set(counts) == {NOT_RUN}:
        sentences = [f'Not run: no claim of "{paper.TITLE}" is tested here, since that takes a full run on its logs.']
    else:
        totals = ", ".join(f"{counts[verdict]} {verdict.lower()}" for verdict in VERDICTS if counts[verdict])
        sentences = [f'Of {counts.total()} claims of "{paper.TITLE}": {totals}.']
        sentences.append(f"They were tested on {', '.join(logs)}.")
        if missing_logs := [log for log in paper.TABLE_1 if log not in logs]:
            sentences[-1] += f" Not run: {', '.join(missing_logs)}."
    for title in summary.filter_datasets(is_paper_task).datasets:
        if reason := paper.SUBSTITUTE_LOGS.get(title):
            sentences.append(f"{title} is not the paper's log: {reason}, and it counts toward no claim or verdict.")
    return sentences


def _describe_ranking(ranking: ExplainerRanking) -> str:
    subject = f"For {ranking.model} on {paper.format_dataset_title(ranking.dataset)}"
    if not (comparison := ranking.comparison):
        return f"{subject}: unranked ({'; '.join(ranking.remarks)})."
    best, runner_up = comparison.best, comparison.runner_up
    relation = {CLEAR: "is clearly ahead of", NOT_CLEAR: "is not clearly ahead of", TIE: "ties with"}[ranking.verdict]
    scores = " against ".join(f"{result.estimate_metric(SCORE).value:.1f}%" for result in (best, runner_up))
    sizes = [result.rows["conditions"].mean() for result in (best, runner_up)]
    if all(size >= 0 for size in sizes):
        scores += f", with {sizes[0]:.1f} conditions against {sizes[1]:.1f}"
    figures = f"{ranking.basis}: {scores}; n = {best.instance_count:,}"
    text = f"{subject}: {best.method} {relation} {runner_up.method} ({figures})."
    return f"{text} Note: {'; '.join(ranking.remarks)}." if ranking.remarks else text


def _describe_win_counts(rankings: list[ExplainerRanking]) -> list[str]:
    rankings = [ranking for ranking in rankings if not paper.is_substitute_log(ranking.dataset)]
    counts = Counter(ranking.verdict for ranking in rankings)
    totals = ", ".join(f"{counts[verdict]} {verdict}" for verdict in RANKING_VERDICTS if counts[verdict])
    sentences = [f"Of {len(rankings)} models, over all logs and tasks: {totals}."]
    if uncontested_count := sum(ranking.is_uncontested for ranking in rankings):
        sentences[0] += f" For {uncontested_count}, one explainer is compared only with controls."
    return sentences + describe_winners(rankings)


def describe_winners(rankings: list[ExplainerRanking]) -> list[str]:
    """Return one sentence per ranked model, which counts the logs on which each method is its best."""
    sentences = []
    winners_by_model: dict[str, list[tuple[str, str]]] = {}
    for ranking in rankings:
        if ranking.comparison:
            best = ranking.comparison.best
            name = f"the control {best.method}" if best.category == "control" else best.method
            winners_by_model.setdefault(ranking.model, []).append((name, ranking.verdict))
    for model, winners in winners_by_model.items():
        wins = Counter(name for name, _ in winners).most_common()
        parts = []
        for name, count in wins:
            clear_count = winners.count((name, CLEAR))
            clarity = {0: "not clearly", count: "clearly"}.get(clear_count, f"clearly on {clear_count}")
            parts.append(f"{name} on {format_count(count, 'log')} ({clarity})")
        sentences.append(f"For {model}, the best is {'; '.join(parts)}.")
        if all(ranking.is_uncontested for ranking in rankings if ranking.comparison and ranking.model == model):
            sentences[-1] += " It has no second explainer."
    return sentences


def describe_best_explainers(summary: ResultSummary, max_dataset_count: int) -> list[str]:
    """Return one sentence per model, or the win counts if more than `max_dataset_count` datasets have rankings."""
    rankings = rank_explainers(summary)
    if len({ranking.dataset for ranking in rankings}) > max_dataset_count:
        sentences = _describe_win_counts(rankings)
    else:
        sentences = [_describe_ranking(ranking) for ranking in rankings if not ranking.is_duplicate]
    if quick_titles := summary.filter_datasets(is_quick_profile).datasets:
        sentences.append(f"{QUICK_PROFILE_WARNING} It was used for {'; '.join(quick_titles)}.")
    return sentences or ["No verdict: no method has explained a model here."]


def _describe_front(title: str, front: list[System]) -> str:
    if not front:
        return f"On {title}, every system is unranked."
    parts = [
        f"{system.result.title} (holds {system.holds_pct:.1f}%, {system.condition_count:.1f} conditions)"
        for system in front
    ]
    return f"On {title}, the Pareto front of accuracy, faithfulness and size is {'; '.join(parts)}."


def describe_pareto_fronts(summary: ResultSummary, max_dataset_count: int) -> list[str]:
    """Return one sentence per dataset that has systems, or totals if there are more than `max_dataset_count`."""
    fronts = {
        title: [system for system in systems if system.status == ON_FRONT]
        for title in summary.filter_datasets(is_conclusive).datasets
        if not paper.is_substitute_log(title) and (systems := compare_systems(summary, title))
    }
    if len(fronts) <= max_dataset_count:
        return [_describe_front(title, front) for title, front in fronts.items()]
    counts = Counter(system.result.title for front in fronts.values() for system in front)
    parts = "; ".join(f"{name} on {count}" for name, count in counts.most_common()) or "no system"
    sentences = [f"Of {len(fronts)} logs and tasks, the Pareto front has {parts}."]
    return sentences + [_describe_front(title, front) for title, front in fronts.items() if not front]


def format_conclusions(summary: ResultSummary) -> list[str]:
    """Return a run's closing sentences. They mention the paper only if a claim other than the log sizes was tested."""
    dataset_count = len(summary.datasets)
    sentences = describe_best_explainers(summary, dataset_count) + describe_pareto_fronts(summary, dataset_count)
    tested_count = sum(result.verdict != NOT_RUN for result in evaluate_claims(summary))
    return describe_reproduction(summary) + sentences if tested_count > 1 else sentences
