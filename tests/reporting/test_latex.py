"""The LaTeX tables compile, and stay within the page without scaling."""

import re
import shutil
import subprocess

import pytest
from support import ROOT

from sennbench.evaluation.bootstrap import Estimate
from sennbench.reporting.tables import format_latex
from sennbench.reporting.tables.table import Column, Table

pytestmark = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
LNCS_PAGE = r"\setlength{\textwidth}{12.2cm}\setlength{\textheight}{19.3cm}"


def list_layout_warnings(directory, source, preamble=""):
    packages = r"\documentclass{article}\usepackage{array,booktabs,longtable}"
    (directory / "paper.tex").write_text(rf"{packages}{preamble}\begin{{document}}{source}\end{{document}}")
    subprocess.run(["pdflatex", "-halt-on-error", "-interaction=batchmode", "paper"], cwd=directory, check=True)
    return re.findall(r"Overfull.*|Float too large.*", (directory / "paper.log").read_text(errors="replace"))


@pytest.mark.parametrize("preamble", ["", LNCS_PAGE], ids=["article", "lncs"])
def test_committed_paper_tables_are_floats_that_fit_one_page(tmp_path, preamble):
    sources = [(ROOT / f"results/table{number}.tex").read_text() for number in (2, 3, 4)]
    for source in sources:
        assert r"\begin{table}" in source and r"\fontsize{8}" in source
        assert len(re.search(r"\\caption\{(.*?)\}", source)[1].split()) <= 10
    assert list_layout_warnings(tmp_path, "".join(sources), preamble) == []


def test_wide_and_long_table_with_user_text_stays_within_the_margins(tmp_path):
    columns = [Column("dataset", "Dataset"), Column("method", "Method")]
    columns += [Column(f"score_{index}", f"Score {index}, %", ".1f") for index in range(12)]
    rows = [[f"a_b & {index // 5}", "[my_module:$Explainer" * 3, *[Estimate(50, 40, 100)] * 12] for index in range(30)]
    source = format_latex(Table("wide", "Table 99: 100% wide", "A note.", columns, rows, key_column_count=2))
    assert source.count(r"\begin{longtable}") > 1
    assert list_layout_warnings(tmp_path, source) == []


def test_overfull_box_and_oversized_float_are_detected(tmp_path):
    assert len(list_layout_warnings(tmp_path, r"\begin{table}\rule{13cm}{20cm}\end{table}")) == 2
