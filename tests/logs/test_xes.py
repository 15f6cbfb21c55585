import gzip

import pandas as pd
import pytest
from log_helpers import format_traces, get_values, round_trip_options

from sennbench import InputError, read_log
from sennbench.logs.read import load_log, profile_log
from sennbench.logs.readers import xml_tags
from sennbench.models.data import LogOptions

XES = """<?xml version="1.0" encoding="UTF-8"?>
<log xmlns="http://www.xes-standard.org/">
<global scope="event"><string key="concept:name" value="default"/></global>
<trace><string key="concept:name" value="NA"/>
<event><string key="concept:name" value="Prüfen &amp; senden"/>
<date key="time:timestamp" value="2024-03-31T03:30:00.000+02:00"/>
<list key="nested"><string key="concept:name" value="decoy"/></list></event>
<event><date key="time:timestamp" value="2024-03-30T23:30:00+01:00"/><string key="concept:name" value="Open"/></event>
</trace>
</log>
"""


def test_xes_gives_same_log_as_table(read_content):
    times = ["2024-03-30 23:30+01:00", "2024-03-31 03:30+02:00"]
    table = pd.DataFrame({"case": "NA", "activity": ["Open", "Prüfen & senden"], "time": times})
    for log in (read_content(XES, "log.xes"), read_content(gzip.compress(XES.encode()), "log.xes.gz")):
        assert (list(log.case_ids), log.digest) == (["NA"], read_log(table).digest)


def test_traces_with_same_name_are_separate_cases(read_content):
    trace = XES[XES.index("<trace>") : XES.index("</log>")]
    assert list(read_content(XES.replace(trace, 2 * trace), "log.xes").lengths) == [2, 2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (XES[:-8], "truncated"),
        (XES.replace('<string key="concept:name" value="Open"/>', ""), "line 8: the activity"),
        (XES.replace("03-30T", "13-30T"), "line 8: .*2024-13-30"),
        (XES.replace("<log ", '<!DOCTYPE log [<!ENTITY a "aaaa">]><log '), "entity"),
        ("<html></html>", "no events"),
    ],
)
def test_invalid_xes_is_rejected(read_content, content, message):
    with pytest.raises(InputError, match=message):
        read_content(content, "log.xes")


@pytest.mark.parametrize(
    "content",
    [
        XES.replace('"', "'"),
        XES.replace("\n", "\r\n").replace("/>", " />"),
        "\ufeff" + XES.replace('key="concept:name" value="Open"/>', 'value="Open"\nkey="concept:name"></string>'),
        XES.replace("<trace>", "<!-- <event>\n--><?tool <a>?><trace><![CDATA[<event>]]>") + "<!-- end -->",
        XES.replace("<log ", '<!DOCTYPE log [<!ELEMENT log ANY>]><x:log xmlns:x="x" ').replace("</log", "</x:log"),
        XES.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
        XES.replace("UTF-8", "UTF-16").encode("utf-16"),
    ],
    ids=["apostrophes", "spacing", "attribute order", "comments", "namespace", "latin-1", "utf-16"],
)
@pytest.mark.parametrize("chunk_bytes", [3, 1000])
def test_equivalent_xml_gives_same_log(read_content, monkeypatch, content, chunk_bytes):
    expected = read_content(XES, "log.xes").digest
    monkeypatch.setattr(xml_tags, "_PROLOG_BYTES", 100)
    monkeypatch.setattr(xml_tags, "_CHUNK_BYTES", chunk_bytes)
    assert read_content(content, "log.xes").digest == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (XES.replace("</trace>", "</event>"), "line 9: mismatched tag"),
        (XES.replace("&amp;", "&"), "line 5: not well-formed"),
        (XES.replace('"Open"', '"Op<en"'), "line 8: not well-formed"),
        (XES.replace('"Open"', '"Op\0en"'), "line 8: not well-formed"),
        (XES.replace("Open", "Öl").encode("latin-1"), "line 5: .*--encoding"),
        (XES + "<log/>", "line 11: junk after"),
        (XES + "<!-- <log>", "line 11: unclosed"),
        (XES.replace("</trace>", "</trace><event/>"), "line 9: an <event> element is outside"),
        (XES.replace("<trace>", "<!--\n\n--><trace>").replace("03-30T", "13-30T"), "line 10: .*2024-13-30"),
    ],
)
def test_defect_after_prolog_is_reported_with_its_line(read_content, monkeypatch, content, message):
    monkeypatch.setattr(xml_tags, "_PROLOG_BYTES", 50)
    with pytest.raises(InputError, match=message):
        read_content(content, "log.xes")


DECLARED_XES = """<log>
<global scope="trace"><string key="channel" value="web"/></global>
<global scope="event"><string key="lifecycle:transition" value="complete"/><string key="team" value="UNKNOWN"/></global>
<classifier name="Step and team" keys="concept:name 'work step'"/>
<classifier name="Step" keys="work step lifecycle:transition"/>
<trace><container key="buyer"><string key="tier" value="gold"/></container><string key="amount" value="12.5"/>
<event><string key="concept:name" value="a"/><string key="work step" value="x"/><string key="grade" value="1"/>
<int key="customer" value="7"/><int key="org:resource" value="7"/><string key="team" value="t"/>
<string key="lifecycle:transition" value="start"/></event>
<event><string key="concept:name" value="a"/><string key="work step" value="y"/><float key="grade" value="nan"/></event>
</trace></log>"""


def test_declared_types_and_global_defaults_are_applied(read_content):
    expected = {
        "grade": ["1", None],
        "customer": [7, None],
        "org:resource": ["7", None],
        "amount": [12.5, 12.5],
        "channel": ["web", "web"],
        "team": ["t", None],
    }
    log = read_content(DECLARED_XES, "log.xes", attributes=list(expected))
    assert {name: get_values(log, name) for name in expected} == expected
    assert format_traces(log) == "a+start a+complete"
    assert get_values(read_content(DECLARED_XES, "log.xes", attributes="grade:number"), "grade") == [1, None]
    with pytest.raises(InputError, match="'buyer' is nested"):
        read_content(DECLARED_XES, "log.xes", attributes="buyer")


def test_classifier_selects_activity(read_content, tmp_path):
    assert format_traces(read_content(DECLARED_XES, "log.xes", activity="step")) == "x+start y+complete"
    log = read_content(DECLARED_XES, "log.xes", activity="Step and team")
    assert format_traces(log) == "a+x a+y"
    assert load_log(tmp_path / "log.xes", training_options=round_trip_options(log)).digest == log.digest
    profiled_log, profiles = profile_log(tmp_path / "log.xes", LogOptions())
    assert "'Step and team', 'Step'" in profiled_log.notes[0] and "nested" in profiles[0].error
    with pytest.raises(InputError, match="classifiers are 'Step and team', 'Step'"):
        read_content(DECLARED_XES, "log.xes", activity="Phase")
