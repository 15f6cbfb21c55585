"""The parameters of `precedent`. All are part of its results' cache key."""

TARGET_PRECISION = 0.98  # above δ, so that the rule can be certified on other cases and survives some drift
Z_SCORE = 2.5  # of the precision's lower bound; it offsets the selection bias of the search
CONDITION_PENALTY = 0.002  # in units of precision
DIGIT_PENALTY = 0.006  # per significant digit of a threshold beyond the first
COVERAGE_WEIGHT = 0.002  # the precision that is traded for e times the coverage
EXACTNESS_BONUS = 0.005  # for having no counterexample, so that no threshold passes the true one for more coverage
MAX_LITERALS = 8  # per rule; the two bounds of an interval are two literals and one condition
MAX_NEGATED_CATEGORIES = 16  # a rule may also exclude this many of a feature's most frequent categories
MIN_CATEGORY_PREFIXES = 5  # of the explained prefix's own category, which must match a rule with a negation

SIGNIFICANCE_LEVEL = 0.05  # of the certification; it implies at least 59 matching cases
MIN_UNCHECKED_CASES = 40  # that must match a rule which is returned without certification
RECENCY = 1.0  # the latest reference case weighs exp(RECENCY) times as much as the first
SEARCH_FRACTION = 0.4  # of the reference cases
MAX_SEARCH_PREFIXES = 16_384
MAX_CERTIFICATION_PREFIXES = 32_768
MAX_SECOND_SEARCH_PREFIXES = 32_768

SETTINGS = {
    "aim": TARGET_PRECISION,
    "doubt": Z_SCORE,
    "price": CONDITION_PENALTY,
    "digit_penalty": DIGIT_PENALTY,
    "width": COVERAGE_WEIGHT,
    "exactness_bonus": EXACTNESS_BONUS,
    "tests": MAX_LITERALS,
    "excludable": MAX_NEGATED_CATEGORIES,
    "min_category_prefixes": MIN_CATEGORY_PREFIXES,
    "risk": SIGNIFICANCE_LEVEL,
    "recency": RECENCY,
    "search_share": SEARCH_FRACTION,
    "searched": MAX_SEARCH_PREFIXES,
    "certifying": MAX_CERTIFICATION_PREFIXES,
    "min_unchecked_cases": MIN_UNCHECKED_CASES,
    "max_second_search_prefixes": MAX_SECOND_SEARCH_PREFIXES,
}
