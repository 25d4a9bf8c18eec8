"""A deployment on a real control plane and a real Git repository."""

from approvals import importing
from platforms.nova_config import helm
from platforms.nova_config.chart import Release
from sync import actions
from sync.models import Resource

COMPUTE = {"openstack-compute-node": "enabled"}
PATH = "nova/values.yaml"
SITE_VALUES = """\
# Kept by the site
endpoints:
  oslo_cache:
    auth:
      memcache_secret_key: hunter2   # from the vault
conf:
  nova:
    neutron:
      metadata_proxy_shared_secret: hunter2
    DEFAULT:
      cpu_allocation_ratio: 4.0
"""
H100 = {"kind": "pci-alias", "name": "h100", "devices": ["10de:2330", "10de:1e30"]}


def profile(name="intel", **fields):
    return {"kind": "nova-profile", "name": name, **fields}


def exception(name, **fields):
    return {"kind": "nova-host", "name": name, **fields}


def gpu(nodes, address="3f:00.0", **facts):
    card = {"vendor": "10de", "product": "2330", "device_class": "0302", "iommu_group": int(address[:2], 16)}
    return {"kind": "pci-device", "nodes": nodes, "address": address, "passthrough": True, **card, **facts}


def removal(spec):
    return {"kind": spec["kind"], "name": spec["name"], "remove": True}


def imported(text, target="", **options):
    return importing.importers["nova-values"].run(text.encode(), target, options).specs


def open_steps():
    steps = Resource.objects.filter(
        type="step", facts__isnull=True, blocker="", status="waiting", wanted__isnull=False
    )
    return {step.key.partition(":")[2].partition("-")[0]: step for step in steps}


def confirm(site, name="deploy"):
    site.until(lambda: name in open_steps())
    actions.confirm_step(open_steps()[name], actor=site.user("admin"))


class Rig:
    """k1 to k4 are compute nodes, with 32 CPUs each."""

    def __init__(self, site, kube, repository):
        self.site, self.kube, self.repository = site, kube, repository
        for number in range(1, 5):
            kube.label(f"k{number}", COMPUTE)
        site.make_live(repository.target())
        site.sync()

    def connect(self, values=SITE_VALUES, **fields):
        self.repository.commit({PATH: values})
        self.site.make_live(
            {"kind": "nova-deployment", "kubernetes": "k8s", "git": "vcs", "path": PATH, **fields}
        )
        return self

    def deploy(self, *specs):
        request = self.site.apply(*specs)
        confirm(self.site)
        self.site.until(request)
        return request

    def text(self):
        return self.repository.read(PATH)

    def label(self, name):
        return self.kube.labels(name).get("nova-profile")

    def options(self, name):
        """Worked out from the file in Git and the labels on the cluster."""
        release = Release(helm.load(self.text()))
        return release.options(release.entry(self.kube.labels(name)))

    def row(self):
        [row] = self.site.api("admin").get("/api/v1/nova-deployments/").json()["results"]
        return row
