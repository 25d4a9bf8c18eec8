"""A record of every kind on targets of every type, which are never contacted: no sync may run after this."""

from nodes import inventory
from nodes.platforms import Seen

SITE = [
    {"kind": "target", "name": "k8s", "type": "kubernetes", "credentials": "backstage", "offer": "all"},
    {"kind": "target", "name": "cloud", "type": "openstack", "credentials": "backstage", "offer": "all"},
    {"kind": "target", "name": "vcs", "type": "git", "url": "https://vcs.example.org/backstage.git"},
    {
        "kind": "target",
        "name": "cray",
        "type": "hsm",
        "url": "https://api.example.org/backstage",
        "offer": "all",
    }
    | {"tapms": "k8s", "csm": "1.5", "vcs": "vcs", "slurm_addresses": "10.253.124.100-10.253.124.199"},
    {"kind": "rule", "name": "large", "approvals": 2, "at_least": {"nodes": 100}},
    {"kind": "slurm-profile", "name": "small"},
    {"kind": "webhook", "name": "chat", "url": "https://chat.example.org/backstage", "key": "key"},
]
NODES = {
    "k8s": [Seen(f"k{number}", role="worker", cpus=8) for number in range(4)],
    "cray": [Seen(f"x3000c0s19b{number}n0", role="Compute", cpus=8) for number in range(4)],
    "cloud": [
        Seen(f"compute{number}", cpus=8, facts={"memory_mb": 8192, "disk_gb": 80, "private": False})
        for number in range(4)
    ],
}
BLUES = [
    {"tenant": "blue", **spec}
    for spec in (
        {"kind": "pool", "name": "hush-web", "target": "k8s", "count": 1, "namespaces": ["hush"]},
        {"kind": "pool", "name": "hush-hpc", "target": "cray", "count": 1},
        {"kind": "pool", "name": "hush-gpu", "target": "cloud", "count": 1},
        {"kind": "namespace", "name": "hush-shared", "target": "k8s", "resource_quota": {"pods": "9"}},
        {"kind": "project", "name": "cloud", "target": "cloud", "network": True},
        {"kind": "server-group", "name": "hush", "target": "cloud", "size": 1},
        {"kind": "slurm-cluster", "name": "hush", "pool": "hush-hpc"},
    )
]


ON_NODES = [
    {"kind": "node-labels", "name": "disks", "target": "k8s", "nodes": "k3", "labels": {"disk": "backstage"}},
    {"kind": "nova-deployment", "target": "cloud", "git": "vcs", "path": "backstage.yaml"},
    {"kind": "pci-alias", "name": "gpu", "devices": ["10de:2330"]},
    {"kind": "pci-device", "nodes": "compute3", "address": "3f:00.0", "vendor": "10de", "product": "2330"},
    {"kind": "nova-profile", "name": "pinned", "nodes": "compute3", "cpu_shared_set": "0-3"},
    {"kind": "nova-host", "name": "compute2", "options": {"DEFAULT.instances_path": "/backstage"}},
    {"kind": "nova-scheduler", "name": "nova"},
]
ALL = [*SITE, *ON_NODES, *BLUES, {"kind": "tenant", "name": "blue"}]


def connect(site):
    site.apply(*SITE)
    for target, nodes in NODES.items():
        inventory.take_in(site.record("target", target), nodes)


def page_panels(site):
    connect(site)
    site.apply(*ON_NODES)
    site.apply(*BLUES)
