"""What the sandbox cloud consists of, and the files that tell its services so."""

import configparser
import json
import sqlite3
import uuid
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

CLOUD = "lab"
REGION = "RegionOne"
IMAGE = "00000000-0000-4000-8000-000000000001"
HOSTS = tuple(f"compute{number}" for number in range(1, 7))
GPU_HOSTS = HOSTS[:2]
GPU = {"vendor_id": "10de", "product_id": "2330"}
GPU_ADDRESSES = ("0000:3f:00.0", "0000:56:00.0")
GPU_ALIAS = "gpu"
FILTERS = (
    "ComputeFilter",
    "ComputeCapabilitiesFilter",
    "ImagePropertiesFilter",
    "ServerGroupAntiAffinityFilter",
    "ServerGroupAffinityFilter",
    "AggregateInstanceExtraSpecsFilter",
    "AggregateMultiTenancyIsolation",
    "PciPassthroughFilter",
)
PORTS = ("keystone", "placement", "nova", "stand-ins")
ENDPOINTS = {
    "identity": ("keystone", "/v3"),
    "placement": ("placement", ""),
    "compute": ("nova", "/v2.1"),
    "image": ("stand-ins", "/image"),
    "network": ("stand-ins", "/network"),
}

Options = Mapping[str, Mapping[str, object]]


def url(ports: Mapping[str, int], service: str) -> str:
    program, path = ENDPOINTS[service]
    return f"http://127.0.0.1:{ports[program]}{path}"


def login(ports: Mapping[str, int], user: str, password: str, project: str) -> dict[str, str]:
    return {
        "auth_url": url(ports, "identity"),
        "username": user,
        "password": password,
        "project_name": project,
        "user_domain_name": "Default",
        "project_domain_name": "Default",
    }


def write(folder: Path, ports: Mapping[str, int], password: str, nova_options: Options) -> None:
    """Paths in these files are relative, so that a folder of migrated databases can be copied."""
    hosts = {host: GPU_ADDRESSES if host in GPU_HOSTS else () for host in HOSTS}
    site = {"ports": ports, "password": password, "region": REGION, "image": IMAGE, "gpu": GPU}
    (folder / "site.json").write_text(json.dumps({**site, "hosts": hosts}))
    client = {"auth_type": "password", **login(ports, "admin", password, "admin")}
    common: Options = {
        "DEFAULT": {"transport_url": "fake:/"},
        "oslo_messaging_notifications": {"driver": "noop"},
        "keystone_authtoken": {**client, "www_authenticate_uri": client["auth_url"], "interface": "public"},
    }
    keystone: Options = {
        "database": {"connection": "sqlite:///keystone.db"},
        "cache": {"enabled": True, "backend": "oslo_cache.dict"},
        "identity": {"password_hash_rounds": 4},
        "fernet_tokens": {"key_repository": "token-keys"},
        "fernet_receipts": {"key_repository": "token-keys"},
        "credential": {"key_repository": "credential-keys"},
    }
    placement: Options = {"placement_database": {"connection": "sqlite:///placement.db"}}
    nova: Options = {
        "DEFAULT": {
            "host": "controller",
            "my_ip": "127.0.0.1",
            "state_path": folder,
            "compute_driver": "fake.SandboxDriver",
            "initial_cpu_allocation_ratio": 1.0,
        },
        "api_database": {"connection": "sqlite:///nova_api.db"},
        "database": {"connection": "sqlite:///nova_cell1.db"},
        "oslo_concurrency": {"lock_path": folder / "locks"},
        "vnc": {"enabled": False},
        "placement": client,
        "neutron": client,
        "oslo_limit": {**client, "endpoint_service_type": "compute"},
        "filter_scheduler": {"enabled_filters": ",".join(FILTERS)},
        "scheduler": {"limit_tenants_to_placement_aggregate": True},
        "pci": {
            "alias": json.dumps({**GPU, "device_type": "type-PCI", "name": GPU_ALIAS}),
            "device_spec": json.dumps(GPU),
        },
    }
    _write_ini(folder / "keystone.conf", common, keystone)
    _write_ini(folder / "placement.conf", common, placement)
    _write_ini(folder / "nova.conf", common, nova, nova_options)


def _write_ini(path: Path, *layers: Options) -> None:
    ini = configparser.ConfigParser(interpolation=None)
    for layer in layers:
        ini.read_dict(layer)
    with path.open("w") as file:
        ini.write(file)


def fill_catalog(folder: Path, ports: Mapping[str, int]) -> None:
    """Written straight to Keystone's database, so that all services can start at once."""
    with closing(sqlite3.connect(folder / "keystone.db")) as database, database:
        known = dict(database.execute("SELECT type, id FROM service"))
        database.execute("DELETE FROM endpoint")
        for service in ENDPOINTS:
            service_id = known.get(service, uuid.uuid4().hex)
            database.execute(
                "INSERT OR IGNORE INTO service (id, type, enabled, extra) VALUES (?, ?, 1, ?)",
                (service_id, service, json.dumps({"name": service})),
            )
            for interface in ("public", "internal"):
                database.execute(
                    "INSERT INTO endpoint (id, interface, service_id, url, region_id, enabled, extra)"
                    " VALUES (?, ?, ?, ?, ?, 1, '{}')",
                    (uuid.uuid4().hex, interface, service_id, url(ports, service), REGION),
                )
