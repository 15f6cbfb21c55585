"""docs/api.md lists the public API, and nothing that does not exist."""

import inspect
import re
from dataclasses import fields
from operator import attrgetter

import pytest
from support import ROOT, fit_subject, make_instance, make_orders_frame

import sennbench
import sennbench.testing
from sennbench.models.data import LogOptions
from sennbench.registry import MODELS
from sennbench.settings import Settings

PAGE = (ROOT / "docs" / "api.md").read_text()
SECTIONS = dict(re.findall(r"^### `?([\w. ]+)`?\n(.*?)(?=^##|\Z)", PAGE, re.MULTILINE | re.DOTALL))
CLI_ONLY_METHODS = {"read_cases", "predict_cases", "simulate_workload"}
READER_SET_OPTIONS = {"attribute_options", "deadline_formats"}
CLASSES_WITHOUT_PUBLIC_CONSTRUCTOR = {"Log", "Model", "Subject", "Instance", "InputError", "ParameterError"}


def collect_public_objects():
    """Return the functions and classes by the heading that documents them."""
    objects = {name: getattr(sennbench, name) for name in sennbench.__all__}
    for prefix, owner, module in [
        ("", sennbench.testing, "sennbench.testing"),
        ("Model.", sennbench.Model, sennbench.Model.__module__),
    ]:
        for name, function in inspect.getmembers(owner, inspect.isfunction):
            if function.__module__ == module and not name.startswith("_") and name not in CLI_ONLY_METHODS:
                objects[prefix + name] = function
    return objects


PUBLIC_OBJECTS = collect_public_objects()


def list_code_spans(text):
    return set(re.findall(r"`([^`\n]+)`", text))


def test_headings_equal_the_public_names():
    assert set(re.findall(r"^### `(.*)`", PAGE, re.MULTILINE)) == set(PUBLIC_OBJECTS)


@pytest.mark.parametrize("name", sorted(PUBLIC_OBJECTS.keys() - CLASSES_WITHOUT_PUBLIC_CONSTRUCTOR))
def test_signature_equals_the_code_and_every_parameter_is_described(name):
    parameters = inspect.signature(PUBLIC_OBJECTS[name]).parameters
    unannotated = [item.replace(annotation=item.empty) for item in parameters.values() if item.name != "self"]
    _, signature, description = SECTIONS[name].split("```")
    assert " ".join(signature[signature.index("(") :].split()) == str(inspect.Signature(unannotated)).replace("'", '"')
    assert {item.name for item in unannotated} <= {span.partition("=")[0] for span in list_code_spans(description)}


@pytest.mark.parametrize(("heading", "options"), [("Reading options", LogOptions), ("Run options", Settings)])
def test_option_table_equals_the_fields(heading, options):
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", SECTIONS[heading], re.MULTILINE))
    assert list_code_spans(first_cells) == {field.name for field in fields(options)} - READER_SET_OPTIONS


def test_every_model_property_is_documented():
    properties = inspect.getmembers(sennbench.Model, lambda member: isinstance(member, property))
    assert {f"model.{name}" for name, _ in properties} <= list_code_spans(SECTIONS["Model"])


def test_documented_members_exist(orders_dataset):
    log = sennbench.read_log(make_orders_frame())
    model = sennbench.fit(log, quiet=True)
    subject = fit_subject(orders_dataset, MODELS["rules"].recipe)
    instance = make_instance(subject, orders_dataset, orders_dataset.test.ends[0])
    owners = {
        "log": log,
        "model": model,
        "result": model.check(log),
        "subject": subject,
        "instance": instance,
        "prefixes": instance.prefix,
        "rule": sennbench.Rule(),
        "error": sennbench.ParameterError("seed", -1, "is negative"),
    }
    members = set(re.findall(rf"`({'|'.join(owners)})\.([\w.]+)", PAGE))
    assert {owner for owner, _ in members} == set(owners)
    for owner, path in members - {("subject", "predictor.network")}:  # the gradient example tests that one
        attrgetter(path)(owners[owner])
