import os
import stat
import subprocess
import sys

import pytest

from sennbench.models.utils import InputError, write_atomically


def test_symlink_is_followed_and_target_permissions_are_preserved(tmp_path):
    target = tmp_path / "target"
    link = tmp_path / "link"
    link.symlink_to(target)
    write_atomically(link, "old")
    target.chmod(0o640)
    write_atomically(link, "new")
    assert link.is_symlink() and target.read_text() == "new" and stat.S_IMODE(target.stat().st_mode) == 0o640


def test_fifo_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    with open(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_atomically(fifo, "content")
        assert reader.read() == "content" and fifo.is_fifo()


def test_stdout_redirected_in_append_mode_is_not_truncated(tmp_path):
    (path := tmp_path / "file").write_text("before ")
    script = (
        "from pathlib import Path; from sennbench.models.utils import write_atomically; "
        "write_atomically(Path('/dev/fd/1'), 'after')"
    )
    with path.open("a") as output:
        subprocess.run([sys.executable, "-c", script], stdout=output, check=True)
    assert path.read_text() == "before after"


def test_directory_is_rejected(tmp_path):
    with pytest.raises(InputError, match="Is a directory"):
        write_atomically(tmp_path, "text")


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="requires unnamed temporary files")
@pytest.mark.parametrize("signal_name", ["SIGTERM", "SIGKILL"])
def test_killed_writer_leaves_no_temporary_file(tmp_path, signal_name):
    (path := tmp_path / "file").write_text("old")
    script = (
        "import os, pathlib, signal, sys; from sennbench.models.utils import write_atomically; "
        f"write_atomically(pathlib.Path(sys.argv[1]), 'new', lambda _: os.kill(os.getpid(), signal.{signal_name}))"
    )
    assert subprocess.run([sys.executable, "-c", script, path], check=False).returncode < 0
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"
