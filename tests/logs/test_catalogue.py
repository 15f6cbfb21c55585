import csv
import functools
import hashlib
import http.server
import json
import shlex
import threading

import pooch
import pytest
from support import ROOT, run_cli

from sennbench import InputError, read_log
from sennbench.logs import catalogue
from sennbench.logs.sources import make_log_loaders
from sennbench.models.data import LogOptions
from sennbench.models.training import split_for_benchmark
from sennbench.reporting import paper

CONTENT = b"case,activity\n1,a\n1,b\n"


@pytest.fixture
def register_dataset(tmp_path, monkeypatch):
    """Return a function that adds the dataset `tiny` to the catalogue, served by a local HTTP server."""
    (tmp_path / "tiny.csv").write_bytes(CONTENT)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    server = http.server.HTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def register_dataset(path="tiny.csv", content=CONTENT, counts=(1, 2, 2, 2)):
        url = f"http://127.0.0.1:{server.server_port}/{path}"
        info = catalogue.DatasetInfo("tiny.csv", counts, url, (hashlib.md5(content).hexdigest(),))
        monkeypatch.setitem(catalogue.CATALOGUE, "tiny", info)
        return url

    yield register_dataset
    server.shutdown()
    server.server_close()


def test_dataset_is_downloaded_once_with_progress_bar(register_dataset, tmp_path, capsys):
    register_dataset()
    assert catalogue.load_dataset("tiny").get_counts()["events"] == 2
    assert "100%" in capsys.readouterr().err
    (tmp_path / "tiny.csv").unlink()
    assert catalogue.load_dataset("tiny").get_counts()["events"] == 2


@pytest.mark.parametrize(("overrides", "cause"), [({"content": b"other"}, "checksum"), ({"path": "gone"}, "HTTPError")])
def test_failed_download_reports_url_and_path_and_leaves_no_file(register_dataset, tmp_path, overrides, cause):
    url = register_dataset(**overrides)
    with pytest.raises(InputError, match=f"{cause}.*{url}.*cache.tiny.csv"):
        catalogue.load_dataset("tiny")
    assert not list((tmp_path / "cache").iterdir())


def test_data_dir_disables_download(register_dataset, tmp_path):
    url = register_dataset()
    with pytest.raises(InputError, match=f"{url}.*other.tiny.csv"):
        catalogue.load_dataset("tiny", tmp_path / "other")
    assert not (tmp_path / "cache").exists()


def test_file_with_unexpected_counts_is_rejected(register_dataset, tmp_path):
    register_dataset(counts=(9, 9, 9, 9))
    with pytest.raises(InputError, match=r"\(1, 2, 2, 2\), not \(9, 9, 9, 9\)"):
        catalogue.load_dataset("tiny", tmp_path)


@pytest.mark.parametrize(("name", "instance_count"), [("helpdesk", 669), ("bpi12wc", 1242), ("bpi13in", 980)])
def test_public_logs_match_table_1_of_paper(data_dir, name, instance_count):
    log = catalogue.load_dataset(name, data_dir)
    case_count, event_count, activity_count, max_length = log.get_counts().values()
    mean_length = round(event_count / case_count, 2)
    assert (case_count, event_count, activity_count, mean_length, max_length) == paper.TABLE_1[name]
    assert len(split_for_benchmark(log).select_first_test_cases(200)) == instance_count


@pytest.mark.parametrize(
    ("file_name", "expected_counts"),
    [("bpi17o_untimed.csv.gz", (42995, 193849, 8, 5)), ("Sepsis.xes.gz", (1050, 15214, 16, 185))],
)
def test_other_public_logs_have_published_counts(data_dir, file_name, expected_counts):
    if not (data_dir / file_name).exists():
        pytest.skip(f"{file_name} is not in SENNBENCH_DATA")
    assert tuple(read_log(data_dir / file_name).get_counts().values()) == expected_counts


def test_third_party_files_have_expected_counts(data_dir, capsys):
    directory = data_dir.parent / "formats"
    if not directory.exists():
        pytest.skip("the directory formats is not beside SENNBENCH_DATA")
    for row in csv.DictReader((directory / "expected.csv").read_text().splitlines()):
        result = run_cli(capsys, "inspect", directory / row["file"], "--json", *shlex.split(row["options"]))
        if row["refusal"]:
            assert result.exit_code == 1 and row["refusal"] in result.stderr
        else:
            keys = ("cases", "events", "activities", "max_case_length")
            assert result.exit_code == 0, result.stderr
            assert [json.loads(result.stdout)[key] for key in keys] == [int(row[key]) for key in keys], row["file"]


def test_all_expands_to_paper_datasets():
    assert catalogue.parse_dataset_names("all,sepsis") == ["helpdesk", "bpi12wc", "bpi13in", "bpi17o", "sepsis"]


def test_dataset_without_url_reports_doi(tmp_path, monkeypatch):
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path)
    with pytest.raises(InputError, match=r"doi.org/10.4121/uuid:915d2bfb.*save it as .*Sepsis.xes.gz"):
        catalogue.load_dataset("sepsis")


def test_known_expands_to_safe_attributes(data_dir):
    loaders = make_log_loaders("helpdesk", [], data_dir, LogOptions(attributes=["known", "seriousness"]))
    (log,) = [load_log() for load_log in loaders.values()]
    assert log.resolved_options.attributes == (*catalogue.CATALOGUE["helpdesk"].safe_attributes, "seriousness")
    with pytest.raises(InputError, match="no column 'colour'") as error_info:
        catalogue.load_dataset("helpdesk", data_dir, ["colour"])
    assert "replace it" not in str(error_info.value)


def test_docs_list_all_safe_attributes():
    rows = (ROOT / "docs" / "datasets.md").read_text("utf-8").splitlines()
    for name, info in catalogue.CATALOGUE.items():
        table_rows = " ".join(row for row in rows if row.startswith("| `") and f"`{name}`" in row.split("|")[1])
        assert all(f"`{attribute}`" in table_rows for attribute in info.safe_attributes), name
