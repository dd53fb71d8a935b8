import subprocess
import sys

import pytest

from kohort import _memory


@pytest.mark.parametrize(
    ("membership", "root", "limit", "entry"),
    [
        ("0::/pod/job", "", "memory.max", "anon"),
        ("4:memory:/pod/job", "memory", "memory.limit_in_bytes", "total_rss"),
    ],
)
def test_the_limit_of_an_outer_group_counts(membership, root, limit, entry, tmp_path, monkeypatch):
    for group, value in {"pod": "5000000", "pod/job": "max"}.items():
        (folder := tmp_path / root / group).mkdir(parents=True)
        (folder / limit).write_text(f"{value}\n")
        (folder / "memory.stat").write_text(f"file 3000000\n{entry} 1000000\n")
    (tmp_path / "cgroup").write_text(f"1:cpu:/\n{membership}\n")
    monkeypatch.setattr(_memory, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(_memory, "_GROUPS", tmp_path)
    assert _memory.available_bytes() == 4_000_000
    with pytest.raises(ValueError, match=r"A table needs 2\.0 GB .* only 4\.0 MB .* Use less\."):
        _memory.require_memory(2e9, "A table", "Use less.")


@pytest.mark.skipif(sys.platform != "linux", reason="the limit is enforced on Linux")
def test_the_address_space_limit_counts():
    program = (
        "import psutil; from kohort._memory import available_bytes; own = psutil.Process();"
        "own.rlimit(psutil.RLIMIT_AS, (own.memory_info().vms + 10**8,) * 2);"
        "print(available_bytes())"
    )
    assert 9e7 < int(subprocess.check_output([sys.executable, "-c", program])) <= 1e8
