"""Limits on cores and memory, as SLURM and containers set them."""

import pytest

import fastevo
from fastevo.execution import cgroups, resources

VERSIONS = {
    "2": {
        "membership": "0::/slurm/job_7/step_0",
        "slurm/job_7/cpu.max": "100000 100000",
        "slurm/job_7/memory.max": "500000000",
        "slurm/job_7/memory.stat": "anon 150000000\nfile 250000000\nshmem 50000000",
        "slurm/job_7/step_0/cpu.max": "max 100000",
        "slurm/job_7/step_0/memory.max": "max",
    },
    "1, in a container": {
        "membership": "4:memory:/docker/ab\n3:cpu,cpuacct:/docker/ab\n1:name=systemd:/",
        "cpu,cpuacct/cpu.cfs_quota_us": "50000",
        "cpu,cpuacct/cpu.cfs_period_us": "100000",
        "memory/memory.limit_in_bytes": "500000000",
        "memory/memory.stat": "total_cache 250000000\ntotal_rss 150000000\ntotal_shmem 50000000",
    },
}


@pytest.mark.parametrize("version", VERSIONS)
def test_cgroup_limits(version, tmp_path, monkeypatch):
    for name, text in VERSIONS[version].items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(cgroups, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(cgroups, "ROOT", tmp_path)
    assert (resources.get_thread_count(8), resources.get_free_memory()) == (1, 300_000_000)
    with pytest.raises(fastevo.InputError, match=r"`threads` 1, and 300.0 MB is free"):
        fastevo.frontier(meanings=1500, noise=2)


def test_a_graphs_edges_count_as_memory(invoke_cli, monkeypatch):
    monkeypatch.setattr(resources, "get_free_memory", lambda: 20 * 10**9)
    refused = invoke_cli("frontier --agents 50000 --network ring:10000 --meanings 2 --noise 2", 2)
    assert "--network of 250,000,000 edges would need" in refused.stderr
