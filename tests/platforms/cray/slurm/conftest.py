import pytest

from core import yamlio


def cluster(tenant="blue", **fields):
    return {"kind": "slurm-cluster", "tenant": tenant, "name": "mycluster", "pool": "hpc", **fields}


class Procedure:
    """The manifests of HPE's procedure for creating a tenant."""

    def __init__(self, text):
        self.tenant_as_printed = text[text.index("    apiVersion: tapms") : text.index("Apply the TAPMS CR")]
        self.tenant = self.tenant_as_printed.lstrip()
        self.cluster = text[text.index('apiVersion: "wlm') : text.index("Apply the slurm operator CR")]
        self.both = f"{self.tenant}---\n{self.cluster}"
        self.tenant_spec, self.cluster_spec = (each["spec"] for each in yamlio.load_all(self.both))


@pytest.fixture
def procedure(reference):
    return Procedure((reference / "sources/cray-tenant-and-slurm.txt").read_text())
