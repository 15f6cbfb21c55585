"""The memory available to workers: the machine's, or less under a container's cgroup limit."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import psutil


@dataclass(frozen=True)
class _CgroupLayout:
    mount_point: str
    limit_file: str
    usage_file: str
    reclaimable_key: str  # in memory.stat: page cache, which counts as used but can be evicted


_V1 = _CgroupLayout("sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file")
_V2 = _CgroupLayout("sys/fs/cgroup", "memory.max", "memory.current", "inactive_file")


def _read_text(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def _list_cgroups(root: Path) -> Iterator[tuple[Path, _CgroupLayout]]:
    """Yield this process's memory cgroup and its ancestors. A container may see its cgroup at the mount point."""
    for line in _read_text(root / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            layout = _V1 if controllers else _V2
            cgroup = PurePosixPath(name.lstrip("/"))
            yield from ((root / layout.mount_point / path, layout) for path in (cgroup, *cgroup.parents))


def get_available_memory(root: Path = Path("/")) -> int:
    """Return the available memory in bytes."""
    available_bytes = psutil.virtual_memory().available
    for directory, layout in _list_cgroups(root):
        if (limit := _read_text(directory / layout.limit_file)).isdigit():  # otherwise "max", or no such cgroup
            statistics = dict(line.split() for line in _read_text(directory / "memory.stat").splitlines())
            usage = int(_read_text(directory / layout.usage_file) or 0) - int(statistics.get(layout.reclaimable_key, 0))
            available_bytes = min(available_bytes, max(0, int(limit) - usage))
    return available_bytes
