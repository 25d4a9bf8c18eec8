from approvals import importing
from core import tables
from sync.models import Target

COLUMNS = {
    "name": ("node", "node name", "host", "hostname", "xname"),
    "rack": ("cabinet",),
    "cpus": ("cpu", "cores", "cpu count"),
    "cpu_model": ("cpu model", "processor"),
    "memory_gib": ("memory gib", "memory (gib)"),
    "gpus": ("gpu", "gpu count"),
    "gpu_model": ("gpu model",),
    "uuid": ("hardware uuid",),
    "serial": ("serial number",),
    "maintenance": ("out of service",),
}


def read_nodes(data: bytes, target: Target | None, options: dict[str, str]) -> importing.Imported:
    """An empty cell leaves the node's value unchanged."""
    rows = tables.read(data, COLUMNS, ["name"])
    specs = [{"kind": "node"} | {name: cell for name, cell in cells.items() if cell} for _, cells in rows]
    return importing.Imported(specs, [f"row {number}" for number, _ in rows])


NODES = importing.Importer("nodes", "Nodes (CSV or xlsx)", read_nodes)
