"""The definitions of the terms, models and methods in the tables and the report."""

from sennbench.evaluation.verifier import DELTA, MIN_SUPPORT

TERMS = {
    "prefix": "A case's events up to some point, as if it were still running.",
    "decision": "What a model concludes of a prefix: the next activity, or a band of risk or of remaining time.",
    "instance": "A test prefix that a method is asked to explain. n counts each once, however many seeds explained it.",
    "explained": "The method gave an explanation. An instance without one fails every test below.",
    "cell": "One number of the model's input. The learned cells are all but the events' indices.",
    "fact": "One value of one event: its activity, one of its times, or an attribute.",
    "condition": "One test in an explanation as worded, such as a wait of 3 days or more. A rule is all of them.",
    "testable": f"At least {MIN_SUPPORT} other test cases meet the explanation as worded.",
    "holds": (
        f"At least {MIN_SUPPORT} other test cases meet the explanation as worded, and the model gives "
        f"{DELTA:.0%} or more of them the same decision."
    ),
    "contradicted": f"Enough cases meet the explanation, but under {DELTA:.0%} of them get the same decision.",
    "untestable": "Too few cases meet the explanation to test it, or the method gave none.",
    "necessary": "The share of an explanation's conditions without which its precision drops significantly.",
    "cause precision": "Of the variables that an explanation names, the share that state a planted cause.",
    "cause recall": "The share of a sufficient planted cause that an explanation states.",
    "cause F1": "The harmonic mean of an explanation's cause precision and cause recall.",
    "Pareto front": "The systems that no other matches in accuracy, holds and conditions while beating them in one.",
    "precision": "Of the other test cases that meet a testable explanation, those with the same decision.",
    "coverage": "The share of the test cases that meet the explanation, its own case aside.",
    "uniform": "What the explanation leaves out is redrawn as uniform noise. This is the paper's test.",
    "observed": "What the explanation leaves out is redrawn from real training events.",
    "agreement": "The mean share of draws that leave the decision unchanged. The paper calls this sufficient.",
    "sufficient": f"At least {DELTA:.0%} of an explanation's draws leave the decision unchanged.",
    "seconds": "For one instance alone, on one thread, with set-up outside the clock.",
    "ξ": "The weight in training of an explanation's size: the larger ξ, the fewer cells a network should keep.",
    "post-hoc": "A method that explains a model after training, from its answers alone. Also called a rival.",
    "control": "An explanation that takes no thought, to show what a score is worth.",
    "floor": "The model counts. For questions other than the next activity, it knows only the last activity.",
    "AUC": "How well the stated chances rank the prefixes: 0.5 is guessing, and 1 is perfect.",
    "calibration error": "The mean gap between stated and real rates, over ten groups by stated chance.",
    "MAE": "The mean absolute error of the predicted remaining time.",
    "evidence": "The past cases that met an explanation, and the share in which the predicted thing happened.",
}
MODELS = {
    "counts": "A table of what usually follows the last few activities.",
    "oracle": "The function that was planted in a generated log, as a model.",
    "tax": "The LSTM of Tax et al., the paper's baseline. It cannot explain itself.",
    "senn": "The paper's model: that LSTM with a head that selects cells. As a method, the cells that it selects.",
    "senn-small-xi": "senn, selected among the grid points with ξ of 1e-9 or less.",
    "senn-by-loss": "senn, at the grid point of lowest validation loss, instead of highest validation accuracy.",
    "senn-small-xi-by-loss": "senn-small-xi, selected by validation loss in the same way.",
    "senn-ste": "senn with a gradient through its selection.",
    "senn-plus": "Our self-explaining network, which selects whole facts. As a method, its selection, unchecked.",
    "transformer": "senn-plus with self-attention in place of the LSTM.",
    "rules": "A learned set of rules. As a method, a rule under which its decision provably cannot change.",
    "boosted": "Gradient-boosted trees on a summary of the prefix: an ordinary black box.",
}
METHODS = {
    "senn-plus-verified": "senn-plus's selection, mended until it passes on draws and on past cases.",
    "transformer-verified": "The same search, from the transformer's selection.",
    "precedent": "Post-hoc: searches for a rule on past prefixes, and certifies it on other past cases.",
    "anchors": (
        "Post-hoc: the paper's rival (Ribeiro et al.), on the padded input. It redraws each cell on its own, so its "
        "samples can hold two activities in one event."
    ),
    "anchors-matched": "Post-hoc: Anchors over whole facts, with the verifier's kinds of draws.",
    "greedy": "Post-hoc: adds the facts that matter most until the draws agree.",
    "sis": "Post-hoc: sufficient input subsets, found by removing facts one at a time.",
    "shap": "Post-hoc: facts in order of their Shapley values, until the draws agree.",
    "lime": "Post-hoc: facts in order of their weight in a local linear model, until the draws agree.",
    "index-only": "A control that keeps only the events' indices.",
    "last-activity": "A control that names only the latest activity.",
    "random": "A control that keeps as much as the model's usual method did on that instance, chosen at random.",
}


def format_definition(term: str) -> str:
    if term not in TERMS:
        return f"{term}: {(MODELS | METHODS)[term]}"
    return f"{term[0].upper() + term[1:] if term.isascii() else term}: {TERMS[term]}"
