from django.apps import AppConfig


class KubernetesConfig(AppConfig):
    name = "platforms.kubernetes"
    label = "kubernetes"  # existing tables and migrations use this label

    def ready(self) -> None:
        from approvals.importing import importers
        from approvals.record_lists import Records
        from core.api import endpoints
        from core.kinds import kinds
        from core.listing import listings
        from core.pages import ui
        from core.registry import hooks
        from platforms.kubernetes import (
            admission,
            api,
            draining,
            labels,
            namespaces,
            operator,
            pages,
            platform,
            resources,
            shared,
        )
        from platforms.kubernetes.importers import INVENTORY, StakaterReader
        from platforms.kubernetes.manifests import MANIFESTS
        from platforms.kubernetes.openshift import components, placement
        from sync.types import resource_types, target_types

        target_types.add(platform.Kubernetes())
        kinds.add(shared.SharedNamespace(), labels.NodeLabels(), placement.Placement())
        listings.add(Records("namespace"), Records("node-labels"), Records("placement"))
        resource_types.add(resources.Node(), resources.MachineSet(), operator.Tenant())
        resource_types.add(namespaces.Namespace(), namespaces.Quota(), namespaces.RoleBinding())
        resource_types.add(admission.Policy(), admission.Binding(), admission.Confined())
        resource_types.add(draining.NodesDrained(), draining.Evicting())
        resource_types.add(components.Router(), components.Registry(), components.Monitoring())
        resource_types.add(
            components.Logging(), components.Forwarder(), components.Loki(), placement.ComponentPods()
        )
        importers.add(INVENTORY, MANIFESTS)
        hooks.add(admission.StartedBookings(), StakaterReader())
        endpoints.add(api.ConfinementActions, api.PlacementActions, api.ClusterActions)
        ui.add(pages)
