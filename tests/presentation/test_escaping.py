import csv
import io
import json

import jinja2
import numpy as np
import pandas as pd

from sennbench.presentation.escaping import escape_for_html, escape_for_latex, escape_for_markdown, format_csv


def round_trip_csv(**columns):
    return list(csv.reader(io.StringIO(format_csv(pd.DataFrame(columns)))))[1:]


def test_markdown_and_latex_syntax_is_escaped():
    assert escape_for_markdown("a|b <script> *x* [y](z)\n") == r"a\|b &lt;script&gt; \*x\* [y]\(z)\\n"
    assert escape_for_latex(r"50% & \input{x}") == r"50\% \& \textbackslash{}input\{x\}"


def test_html_escapes_control_characters_and_preserves_macro_markup():
    environment = jinja2.Environment(autoescape=True, finalize=escape_for_html)
    template = environment.from_string("{% macro p(x) %}<p>\n{{ x }}{% endmacro %}{{ p(name) }} {{ 3 }}")
    assert template.render(name="<a>\x1b\u202e") == "<p>\n&lt;a&gt;\\x1b\\u202e 3"


def test_csv_escapes_formulas_and_control_characters():
    names = ["=1+1", " -2", 'a,"b"', "bell\x07\n", "Prüfen", None]
    assert [row[0] for row in round_trip_csv(name=names, n=-1)] == [
        "'=1+1",
        "' -2",
        'a,"b"',
        r"bell\u0007\n",
        "Prüfen",
        "",
    ]
    assert round_trip_csv(name=["a"], n=-1) == [["a", "-1"]]


def test_json_field_remains_valid_after_csv_escaping():
    ((field,),) = round_trip_csv(facts=[json.dumps(["a\x85\u202e"], ensure_ascii=False)])
    assert field.isascii() and json.loads(field) == ["a\x85\u202e"]


def test_floats_keep_six_significant_digits_and_three_decimals():
    numbers = [2.2085712e-06, 0.123456789, 100.0, 1000.0, 94_608_000.0, 2_592_000.125, np.nan]
    expected = ["2.20857e-06", "0.123457", "100", "1000", "94608000", "2592000.125", ""]
    assert [row[0] for row in round_trip_csv(number=numbers, n=0)] == expected


def test_other_dtypes_match_pandas_to_csv():
    table = pd.DataFrame(
        {
            "time": pd.to_datetime(["2024-05-01 10:00:00", None]).tz_localize("UTC"),
            "flag": [True, False],
            "count": pd.array([2**60, None], "Int64"),
            "mixed": [1, True],
            "category": pd.Categorical(["a", None]),
            "missing": None,
        }
    )
    for frame in (table, table[:0]):
        assert format_csv(frame) == frame.to_csv(index=False, lineterminator="\n")
