"""Runs in Nova's environment. Each input line is a function and arguments; null means Nova refused."""

import json
import sys
import tempfile

import nova.conf
from nova.pci import request, whitelist
from nova.virt import hardware

CONF = nova.conf.CONF


def cpu_set(text):
    return sorted(hardware.parse_cpu_spec(text))


def aliases(lines, in_placement):
    CONF.clear()
    CONF.set_override("alias", lines, "pci")
    CONF.set_override("pci_in_placement", in_placement, "filter_scheduler")
    try:
        return _alias_names()
    finally:
        CONF.reset()


def offered(lines, devices):
    specs = whitelist.Whitelist(lines)
    keys = ("address", "vendor_id", "product_id")
    return [specs.device_assignable(dict(zip(keys, device, strict=True))) is not None for device in devices]


def nova_conf(text, devices):
    """How a compute service reads this file."""
    with tempfile.NamedTemporaryFile("w") as file:
        print(text, file=file, flush=True)
        CONF(["--config-file", file.name])
    try:
        return {
            "aliases": _alias_names(),
            "offered": offered(CONF.pci.device_spec, devices),
            "shared": sorted(hardware.get_cpu_shared_set() or []),
            "memory": CONF.reserved_host_memory_mb,
        }
    finally:
        CONF.reset()


def _alias_names():
    request.get_alias_from_config.cache_clear()
    return sorted(request.get_alias_from_config())


if __name__ == "__main__":
    for line in sys.stdin:
        function, *arguments = json.loads(line)
        try:
            answer = globals()[function](*arguments)
        except Exception:
            answer = None
        print(json.dumps(answer), flush=True)
