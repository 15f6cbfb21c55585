"""The public logs: their sources, event filters and leakage-free attributes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace

import pyarrow.compute as pc
lazy import pooch
lazy from rich.console import Console
lazy from rich.progress import DownloadColumn, Progress

from sennbench.logs.canonical import build_log, sort_events
from sennbench.logs.demo import generate_demo_frame
from sennbench.logs.read import DEFAULT_OPTIONS, load_log, prefix_errors, read_raw_log
from sennbench.logs.text_normalization import to_mask
from sennbench.models.data import SKIPPABLE_CHECKS, Log, LogOptions
from sennbench.models.utils import InputError
from sennbench.planted import PLANTED_DATASETS, SUITE_NAME

_4TU_URL = "https://data.4tu.nl/file/"


@dataclass(frozen=True)
class DatasetInfo:
    file_name: str
    expected_counts: tuple[int, int, int, int]  # cases, events, activities, maximum case length
    url: str | None = None  # None if only the DOI is known
    md5_digests: tuple[str, ...] = ()  # one per published version
    activity_prefix: str = ""
    only_lifecycle: str | None = None
    safe_attributes: tuple[str, ...] = ()  # free of leakage; selected by `--attribute known`
    doi: str = ""
    code_attributes: tuple[str, ...] = ()  # categories that the file declares as numbers

    @property
    def origin(self) -> str:
        return self.url or f"the log from https://doi.org/{self.doi}"


_BPI12 = DatasetInfo(
    "BPI_Challenge_2012.xes.gz",
    (13087, 164506, 23, 96),
    url=_4TU_URL + "533f66a4-8911-4ac7-8612-1235d65d1f37/3276db7f-8bee-4f2b-88ee-92dbffb5a893",
    md5_digests=("74c7ba9aba85bfcb181a22c9d565e5b5",),
    only_lifecycle="complete",
    safe_attributes=("AMOUNT_REQ", "org:resource"),
)
PAPER_DATASETS = ("helpdesk", "bpi12wc", "bpi13in", "bpi17o")
CATALOGUE = {
    "helpdesk": DatasetInfo(
        "finale.csv",
        (4580, 21348, 14, 15),
        url=_4TU_URL + "94ee26c8-78f6-4387-b32b-f028f2103a2c/697ff9af-fca0-4363-bd84-e81735d27e9f",
        md5_digests=("a91d74377c55be5cbdfda05dae69db30",),
        safe_attributes=(
            *("Resource", "customer", "product", "responsible_section", "seriousness_2"),
            *("service_level", "service_type", "support_section", "workgroup"),
        ),
    ),
    "bpi12wc": replace(_BPI12, expected_counts=(9658, 72413, 6, 74), activity_prefix="W_"),
    "bpi13in": DatasetInfo(
        "BPI_Challenge_2013_incidents.xes.gz",
        (7554, 65533, 13, 123),
        url=_4TU_URL + "0fc5c579-e544-4fab-9143-fab1f5192432/aa51ffbb-25fd-4b5a-b0b8-9aba659b7e8c",
        md5_digests=("d4809bd55e3e1c15b017ab4e58228297",),
        safe_attributes=(
            *("org:resource", "org:group", "org:role", "organization involved"),
            *("organization country", "resource country", "product"),
        ),
    ),
    "bpi17o": DatasetInfo(
        "BPI Challenge 2017 - Offer log.xes.gz",
        (42995, 193849, 8, 5),
        url=_4TU_URL + "cc497753-1175-41f6-a107-425787c54266/9d3ba048-b811-46c0-af62-63d72769a453",
        md5_digests=("130221de81e95f95581f2ec2e37a4aca", "48f8f345d64620037bcfafe63c1d5f78"),
        safe_attributes=("org:resource", "OfferedAmount", "FirstWithdrawalAmount", "MonthlyCost", "NumberOfTerms"),
    ),
    "bpi12": _BPI12,
    "sepsis": DatasetInfo(
        "Sepsis.xes.gz",
        (1050, 15214, 16, 185),
        safe_attributes=(
            *("Age", "org:group", "CRP", "LacticAcid", "Leucocytes"),
            *("InfectionSuspected", "DisfuncOrg", "Hypotensie", "Hypoxie", "Oligurie", "SIRSCriteria2OrMore"),
            *("SIRSCritHeartRate", "SIRSCritLeucos", "SIRSCritTachypnea", "SIRSCritTemperature"),
        ),
        doi="10.4121/uuid:915d2bfb-7e84-49ad-a286-dc35f063a460",
    ),
    "bpic15_1": DatasetInfo(
        "BPIC15_1.xes.gz",
        (1199, 52217, 398, 101),
        safe_attributes=("org:resource", "monitoringResource", "parts"),
        doi="10.4121/uuid:31a308ef-c844-48da-948c-305d167a0ec1",
    ),
    "road-traffic": DatasetInfo(
        "Road_Traffic_Fine_Management_Process.xes.gz",
        (150370, 561470, 11, 20),
        safe_attributes=(
            *("amount", "article", "points", "vehicleClass", "org:resource"),
            *("expense", "notificationType", "paymentAmount", "totalPaymentAmount"),
        ),
        code_attributes=("article",),
        doi="10.4121/uuid:270fd440-1057-4fb9-89a9-b699b47990f5",
    ),
}


def parse_dataset_names(text: str) -> list[str]:
    """Split a comma-separated list of dataset names, expanding `all` and `planted`."""
    groups = {"all": PAPER_DATASETS, SUITE_NAME: tuple(PLANTED_DATASETS)}
    names = [name.strip().lower() for name in text.split(",")]
    names = [*groups.get(name, [name]) for name in names]
    if unknown_names := [name for name in names if name not in (*CATALOGUE, "demo", *PLANTED_DATASETS)]:
        choices = ", ".join(["all", "demo", *CATALOGUE, SUITE_NAME, *PLANTED_DATASETS])
        raise InputError(f"--datasets: {unknown_names[0]!r} is not one of {choices}; for a file use --log")
    return list(dict.fromkeys(names))


def _fetch_file(name: str, info: DatasetInfo, data_dir: Path | None) -> Path:
    path = (data_dir or Path(pooch.os_cache("sennbench"))) / info.file_name
    remedy = f"download {info.origin} and save it as {path}"
    if path.is_file():
        return path
    if data_dir is not None or info.url is None:
        raise InputError(f"{name} is not in {path.parent}; {remedy}")

    def download_file(url: str, output_path: str, _: object) -> None:
        with Progress(*Progress.get_default_columns(), DownloadColumn(), console=Console(stderr=True)) as progress:
            task_id = progress.add_task(name, total=None)
            # pooch's progress bar protocol. It sets `total` in bytes, or to 0 if the server sends no Content-Length.
            adapter = SimpleNamespace(reset=lambda: progress.reset(task_id), close=progress.stop)
            adapter.update = lambda size: progress.update(task_id, total=adapter.total or None, advance=size)
            pooch.HTTPDownloader(progressbar=adapter, timeout=30)(url, output_path, None)
        if (md5_digest := pooch.file_hash(output_path, "md5")) not in info.md5_digests:
            raise ValueError(f"unexpected MD5 checksum {md5_digest}")

    pooch.get_logger().setLevel("WARNING")
    try:
        return Path(pooch.retrieve(info.url, None, info.file_name, path.parent, downloader=download_file))
    except (OSError, ValueError) as error:
        cause = error if type(error) is ValueError else type(error).__name__
        raise InputError(f"{name} could not be downloaded ({cause}); {remedy}") from None


def load_dataset(name: str, data_dir: Path | None = None, attributes: Sequence[str] | None = ()) -> Log:
    """Load a public log from `data_dir`, or download it to the user's cache directory if `data_dir` is None.

    In `attributes`, the name `known` expands to the dataset's `safe_attributes`.
    """
    safe_attributes = () if name == "demo" else CATALOGUE[name].safe_attributes
    requested_names = [attributes] if isinstance(attributes, str) else attributes or []
    attributes = tuple(*(safe_attributes if text.lower() == "known" else [text]) for text in requested_names)
    if name == "demo":
        return load_log(generate_demo_frame(), LogOptions(attributes=attributes))
    info = CATALOGUE[name]
    attributes = tuple(f"{text}:category" if text.lower() in info.code_attributes else text for text in attributes)
    # The published counts check these files, and include every row.
    options = LogOptions(only_lifecycle=info.only_lifecycle, attributes=attributes, skip_checks=SKIPPABLE_CHECKS)
    path = _fetch_file(name, info, data_dir)
    with prefix_errors(path):
        try:
            raw_log = read_raw_log(path, options)
        except InputError as error:
            raise InputError(f"{error}; replace it with {info.origin}") from None
        raw_log = raw_log.filter_rows(to_mask(pc.starts_with(raw_log.activity, info.activity_prefix)))
        log = build_log(sort_events(raw_log, DEFAULT_OPTIONS), DEFAULT_OPTIONS)
        if (counts := tuple(log.get_counts().values())) != info.expected_counts:
            raise InputError(
                f"its case count, event count, activity count and maximum case length are {counts}, "
                f"not {info.expected_counts}; replace it with {info.origin}"
            )
    return replace(log, resolved_options=replace(log.resolved_options, skip_checks=None))
