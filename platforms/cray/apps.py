from django.apps import AppConfig


class CrayConfig(AppConfig):
    name = "platforms.cray"
    label = "slurm"  # existing databases use this label for tables and migrations

    def ready(self) -> None:
        from approvals.record_lists import Records
        from core.kinds import kinds
        from core.listing import listings
        from core.pages import ui
        from core.registry import hooks
        from platforms.cray import groups, manifests, pages, platform, proofs, tenant_object
        from platforms.cray.slurm import cluster_object, clusters, profiles
        from platforms.cray.slurm import pages as slurm_pages
        from platforms.cray.slurm.listings import Clusters
        from sync.types import resource_types, target_types

        target_types.add(platform.Cray())
        kinds.add(clusters.ClusterKind(), profiles.ProfileKind())
        listings.add(Clusters("slurm-cluster"), Records("slurm-profile", section="Site"))
        resource_types.add(groups.HsmGroup(), proofs.LabelGuard(), proofs.GroupProof())
        resource_types.add(tenant_object.TenantObject(), cluster_object.ClusterObject())
        hooks.add(manifests.CrayReader())
        ui.add(pages, slurm_pages)
