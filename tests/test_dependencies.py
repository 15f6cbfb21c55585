import re
import tomllib
from pathlib import Path

EXCLUDED_FROM_LIGHT_INSTALL = {"anchor-exp", "captum", "matplotlib", "scikit-image", "scikit-learn", "torch"}


def test_analyst_group_equals_project_dependencies_minus_excluded_libraries():
    pyproject = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())
    requirements = {re.match(r"[\w.-]+", text)[0]: text for text in pyproject["project"]["dependencies"]}
    expected = [text for name, text in requirements.items() if name not in EXCLUDED_FROM_LIGHT_INSTALL]
    assert requirements.keys() >= EXCLUDED_FROM_LIGHT_INSTALL
    assert pyproject["dependency-groups"]["analyst"] == expected
