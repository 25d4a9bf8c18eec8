from django.apps import AppConfig


class NovaConfig(AppConfig):
    name = "platforms.nova_config"
    label = "nova"  # existing tables and migrations use this label

    def ready(self) -> None:
        from approvals.importing import importers
        from approvals.record_lists import Records
        from core.api import endpoints
        from core.kinds import kinds
        from core.listing import listings
        from core.pages import ui
        from core.registry import hooks
        from platforms.nova_config import abilities, api, delivery, deploy_command, pages, values_file
        from platforms.nova_config import kinds as nova
        from platforms.nova_config.importer import NOVA_VALUES
        from platforms.nova_config.listings import Deployments
        from sync.types import resource_types

        kinds.add(
            nova.DeploymentKind(), nova.AliasKind(), nova.ProfileKind(), nova.HostKind(), nova.SchedulerKind()
        )
        listings.add(Deployments("nova-deployment"))
        # Not in the menu: these are reached from their deployment's page.
        listings.add(*(Records(part, section=None) for part in delivery.PARTS))
        resource_types.add(values_file.NovaValues(), deploy_command.DeployCommand(), delivery.Deployed())
        importers.add(NOVA_VALUES)
        hooks.add(nova.Rebuilds(), abilities.CloudSettings())
        endpoints.add(api.DeploymentActions, api.NodeActions)
        ui.add(pages)
