"""The fields that specs had in release 0.1. Migrations that change a spec come after this one."""

from django.db import migrations

from approvals.spec_migrations import CreateSpec

TARGET = {
    "name": "text, always set", "type": "text, always set", "observe_only": "boolean, always set",
    "repair_drift": "boolean, always set", "interval": "integer, always set", "grace_hours": "integer",
    "change_windows": "list of text",
}
POOL = {
    "tenant": "text", "name": "text, always set", "target": "text, always set", "count": "integer",
    "nodes": "text", "placement": "text", "needs": "spec", "needs.gpus": "integer",
    "needs.gpu_model": "text", "needs.memory_gib": "integer", "needs.cpus": "integer",
    "needs.cpu_model": "text", "needs.rack": "text", "starts": "time", "ends": "time", "include": "text",
    "exclude": "text", "adopt": "boolean",
}


class Migration(migrations.Migration):
    # Later operations need the tables in which specs are stored.
    dependencies = [
        ("portal", "0001_initial"),
        # These read specs in the form that release 0.1 stored.
        ("approvals", "0004_fill_sent_digest"),
        ("nodes", "0003_fill_node_names"),
        ("tenants", "0003_fill_group_roles"),
    ]

    operations = [
        CreateSpec("target", variant="git", fields=TARGET | {
            "url": "text, always set", "branch": "text, always set", "username": "text",
            "credentials": "text", "ca_bundle": "text", "known_hosts": "text", "author_email": "text",
        }),
        CreateSpec("target", variant="hsm", fields=TARGET | {
            "url": "text, always set", "credentials": "text", "ca_bundle": "text", "tapms": "text",
            "csm": "text", "tapms_prefix": "text, always set", "login_subrole": "text, always set",
            "offer": "text", "vcs": "text", "slurm_addresses": "text", "slurm_excluded": "text",
            "slurm_vnis": "text", "slurm_excluded_vnis": "text", "slurm_vnis_each": "integer, always set",
            "bos_template": "text", "bos_login_template": "text",
        }),
        CreateSpec("target", variant="kubernetes", fields=TARGET | {
            "credentials": "text, always set", "kube_context": "text", "distribution": "text, always set",
            "namespaces_by": "text, always set", "stakater_quota": "text",
            "admission_policy": "text, always set", "exempt_namespaces": "list of text",
            "pod_security": "text, always set", "user_name": "text, always set", "group_name": "text",
            "rack_label": "text, always set", "hypervisor_label": "text", "offer": "text",
        }),
        CreateSpec("target", variant="openstack", fields=TARGET | {
            "credentials": "text, always set", "cloud": "text", "isolation": "text",
            "domain": "text, always set", "user_domain": "text, always set", "users": "text, always set",
            "groups": "text", "roles": "spec", "roles.owner": "text", "roles.member": "text",
            "roles.viewer": "text", "offer": "text",
        }),
        CreateSpec("tenant", {
            "name": "text, always set", "description": "text", "members": "map of text", "quota": "spec",
            "quota.nodes": "integer", "quota.gpus": "integer", "groups": "map of text",
        }),
        CreateSpec("rule", {
            "name": "text, always set", "approvals": "integer, always set", "groups": "list of text",
            "people": "list of text", "priority": "integer", "kinds": "list of text",
            "targets": "list of text", "tenants": "list of text", "at_least": "spec",
            "at_least.nodes": "integer", "at_least.gpus": "integer", "at_least.days": "integer",
            "at_most": "spec", "at_most.nodes": "integer", "at_most.gpus": "integer",
            "at_most.days": "integer",
        }),
        CreateSpec("node", {
            "name": "text, always set", "rack": "text", "cpus": "integer", "cpu_model": "text",
            "memory_gib": "integer", "gpus": "integer", "gpu_model": "text", "uuid": "text",
            "serial": "text", "names": "map of text", "maintenance": "text",
        }),
        CreateSpec("pool", variant="hsm", fields=POOL | {
            "login_count": "integer", "group": "text", "login_group": "text", "tapms_name": "text",
            "namespaces": "list of text", "tapms_object": "text", "plain_group": "boolean",
        }),
        CreateSpec("pool", variant="kubernetes", fields=POOL | {
            "namespaces": "list of text", "resource_quota": "map of text",
            "namespace_labels": "map of text", "namespace_annotations": "map of text",
            "per_namespace": "map of spec", "per_namespace.*.labels": "map of text",
            "per_namespace.*.annotations": "map of text", "per_namespace.*.resource_quota": "map of text",
            "other_namespaces": "list of text", "exclusive": "boolean, always set", "selector": "text",
            "machineset": "text", "tolerations": "list of text", "stakater_quota": "text",
        }),
        CreateSpec("pool", variant="openstack", fields=POOL | {
            "aggregate": "text",
        }),
        CreateSpec("node-labels", {
            "name": "text, always set", "target": "text, always set", "nodes": "text", "selector": "text",
            "pool": "text", "roles": "list of text", "labels": "map of text", "taints": "list of text",
            "hosts": "map of map of text",
        }),
        CreateSpec("placement", {
            "name": "text, always set", "pool": "text, always set", "components": "list of text",
        }),
        CreateSpec("namespace", {
            "tenant": "text, always set", "name": "text, always set", "target": "text, always set",
            "labels": "map of text", "annotations": "map of text", "resource_quota": "map of text",
            "stakater_quota": "text", "adopt": "boolean",
        }),
        CreateSpec("server-group", {
            "tenant": "text, always set", "name": "text, always set", "target": "text, always set",
            "policy": "text, always set", "size": "integer, always set", "max_server_per_host": "integer",
            "machineset": "spec", "machineset.target": "text, always set",
            "machineset.name": "text, always set", "adopt": "boolean", "group_id": "text",
        }),
        CreateSpec("project", {
            "tenant": "text, always set", "name": "text", "target": "text, always set", "cores": "integer",
            "memory_gib": "integer", "instances": "integer", "network": "boolean, always set",
            "project": "text", "adopt": "boolean",
        }),
        CreateSpec("pci-device", {
            "nodes": "text, always set", "address": "text, always set", "vendor": "text, always set",
            "product": "text, always set", "passthrough": "boolean, always set", "iommu_group": "integer",
            "device_class": "text", "numa_node": "integer", "sriov": "text", "name": "text",
            "driver": "text",
        }),
        CreateSpec("nova-deployment", {
            "name": "text, always set", "target": "text", "kubernetes": "text", "git": "text",
            "path": "text, always set", "values_files": "list of text", "release": "text, always set",
            "chart": "text, always set", "namespace": "text, always set", "options": "map of text",
            "label_key": "text, always set", "memcache_key_is_set": "boolean, always set",
            "adopt": "boolean, always set",
        }),
        CreateSpec("pci-alias", {
            "name": "text, always set", "deployment": "text, always set", "devices": "list of text",
            "device_type": "text", "numa_policy": "text", "resource_class": "text", "traits": "text",
            "live_migratable": "text", "capability_type": "text",
        }),
        CreateSpec("nova-profile", {
            "name": "text, always set", "nodes": "text", "deployment": "text, always set",
            "cpu_shared_set": "text", "cpu_dedicated_set": "text", "reserved_host_cpus": "integer",
            "device_specs": "list of text", "options": "map of text", "unset": "list of text",
            "repeats_aliases": "boolean, always set", "verbatim": "boolean, always set",
            "site_label": "spec", "site_label.key": "text, always set",
            "site_label.values": "list of text, always set", "site_label.rank": "integer, always set",
        }),
        CreateSpec("nova-host", {
            "name": "text, always set", "deployment": "text, always set", "cpu_shared_set": "text",
            "cpu_dedicated_set": "text", "reserved_host_cpus": "integer", "device_specs": "list of text",
            "options": "map of text", "unset": "list of text", "repeats_aliases": "boolean, always set",
            "verbatim": "boolean, always set",
        }),
        CreateSpec("nova-scheduler", {
            "name": "text, always set", "isolate_tenants": "boolean, always set", "filters": "list of text",
            "site_filters": "text", "options": "map of text",
        }),
        CreateSpec("slurm-profile", {
            "name": "text, always set", "description": "text", "settings": "map of anything",
            "overridable": "list of text, always set",
        }),
        CreateSpec("slurm-cluster", {
            "tenant": "text, always set", "name": "text, always set", "pool": "text, always set",
            "profile": "text", "revision": "integer", "settings": "map of anything",
            "addresses": "list of text", "vnis": "text", "set_up_by_hand": "boolean", "adopt": "boolean",
        }),
        CreateSpec("eviction", {
            "tenant": "text", "name": "text, always set", "nodes": "text",
        }),
        CreateSpec("webhook", {
            "name": "text, always set", "url": "text, always set", "key": "text, always set",
            "events": "list of text, always set",
        }),
    ]
