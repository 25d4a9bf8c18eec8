"""What differs between releases of Cray System Management."""

from typing import NamedTuple


class Release(NamedTuple):
    tenant_version: str
    powers_off: bool = False  # TAPMS powers off each node that joins or leaves a tenant
    uses_uss: bool = False  # Slurm comes with User Services Software, which has other Ansible variables

    @property
    def tenant_api(self) -> str:
        return f"tapms.hpe.com/{self.tenant_version}"


RELEASES = {
    "1.3": Release("v1alpha1"),
    "1.4": Release("v1alpha1"),
    "1.5": Release("v1alpha2", powers_off=True),
    "1.6": Release("v1alpha3", uses_uss=True),
}
