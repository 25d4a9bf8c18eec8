"""The settings that HPE documents for each release. A profile holds what a site changes in them."""

from platforms.cray.releases import Release
from platforms.cray.slurm.values import Values


def probe(owner: str, delay: int, period: int, timeout: int = 5) -> Values:
    seconds = {"initialDelaySeconds": delay, "periodSeconds": period, "timeoutSeconds": timeout}
    return {f"{owner}.livenessProbe.{key}": value for key, value in seconds.items()}


def image(path: str, repository: str, tag: str) -> Values:
    return {f"{path}.repository": repository, f"{path}.tag": tag}


def resources(owner: str, *, cpu: tuple[str, str], memory: tuple[str, str]) -> Values:
    return {
        f"{owner}.resources.{bound}.{resource}": amount
        for resource, amounts in (("cpu", cpu), ("memory", memory))
        for bound, amount in zip(("requests", "limits"), amounts, strict=True)
    }


def volume(owner: str, storage: str) -> Values:
    fields = {
        "storageClassName": "k8s-block-replicated",
        "accessModes": ["ReadWriteOnce"],
        "storage": storage,
    }
    return {f"{owner}.data.{key}": value for key, value in fields.items()}


def images(*, slurm: str, munge: str, sssd: str, config: str, pxc: str) -> Values:
    return {
        "slurmctld.image": f"cray/cray-slurmctld:{slurm}",
        "slurmdbd.image": f"cray/cray-slurmdbd:{slurm}",
        "munge.image": f"cray/munge-munge:{munge}",
        "sssd.image": f"cray/cray-sssd:{sssd}",
        "config.image": f"cray/cray-slurm-config:{config}",
        **image("pxc.image", "cray/cray-pxc", pxc),
        **image("pxc.backup.image", "cray/cray-pxc-backup", pxc),
        **image("pxc.haproxy.image", "cray/cray-pxc-haproxy", pxc),
    }


BEFORE_USS: Values = {
    **images(slurm="1.2.5", munge="1.2.0", sssd="1.1.0", config="1.1.2", pxc="0.1.0"),
    "slurmctld.livenessProbe.enabled": True,
    **probe("slurmctld", delay=120, period=30),
    "slurmdbd.livenessProbe.enabled": True,
    **probe("slurmdbd", delay=3600, period=30),
    "pxc.enabled": True,
    **probe("pxc", delay=300, period=10),
    **volume("pxc", "20Gi"),
    **resources("pxc", cpu=("100m", "200m"), memory=("4Gi", "16Gi")),
    "pxc.backup.schedule": "10 21 * * *",
    "pxc.backup.keep": 3,
    **volume("pxc.backup", "10Gi"),
    **resources("pxc.backup", cpu=("100m", "200m"), memory=("4Gi", "16Gi")),
    **resources("pxc.haproxy", cpu=("100m", "200m"), memory=("128Mi", "512Mi")),
}
MYSQL = {
    "innodb_log_file_size": "4G",
    "innodb_lock_wait_timeout": "900",
    "wsrep_trx_fragment_size": "1G",
    "wsrep_trx_fragment_unit": "bytes",
    "log_error_suppression_list": "MY-013360",
}
WITH_USS: Values = {
    **BEFORE_USS,
    **images(slurm="1.6.1", munge="1.5.0", sssd="1.4.0", config="1.3.0", pxc="1.3.0"),
    **image("pxc.initImage", "cray/cray-pxc-operator", "1.3.0"),
    **probe("slurmctld", delay=120, period=60, timeout=60),
    **probe("slurmdbd", delay=43200, period=30),
    "macvlan.subnet": "10.253.0.0/16",
    "sssd.sssdConf": (
        "[sssd]\nconfig_file_version = 2\nservices = nss\ndomains = files\n\n"
        "[nss]\n\n[domain/files]\nid_provider = files\n"
    ),
    "pxc.configuration": "[mysqld]\n" + "".join(f"{key}={value}\n" for key, value in MYSQL.items()),
    **volume("pxc", "1Ti"),
    **resources("pxc", cpu=("1", "8"), memory=("4Gi", "32Gi")),
    **volume("pxc.backup", "512Gi"),
    **resources("pxc.backup", cpu=("1", "8"), memory=("4Gi", "16Gi")),
    **resources("pxc.haproxy", cpu=("1", "16"), memory=("128Mi", "512Mi")),
}


def defaults(release: Release) -> Values:
    return WITH_USS if release.uses_uss else BEFORE_USS
