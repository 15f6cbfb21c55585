import pytest

from sennbench import read_log


@pytest.fixture
def read_content(tmp_path):
    """Return a function that writes text or bytes to a file in `tmp_path` and reads it as a log."""

    def read_content(content, file_name="log.csv", **options):
        (tmp_path / file_name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_log(tmp_path / file_name, **options)

    return read_content
