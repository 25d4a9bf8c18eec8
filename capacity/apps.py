from django.apps import AppConfig


class CapacityConfig(AppConfig):
    name = "capacity"
    label = "capacity"  # existing databases use this label for tables and migrations

    def ready(self) -> None:
        from capacity import api, evictions, leases, maintenance, moves, pages, parking, reminders
        from capacity.listings import Moves
        from core.api import endpoints
        from core.kinds import kinds
        from core.listing import listings
        from core.pages import ui
        from core.registry import hooks

        kinds.add(evictions.EvictionKind())
        listings.add(Moves())
        hooks.add(leases.Leases(), reminders.Reminders())
        hooks.add(moves.Moves(), parking.Parking(), maintenance.Maintenance())
        endpoints.add(
            api.PoolActions, api.MoveActions, api.RequestActions, api.AvailabilityEndpoint, api.UsageEndpoint
        )
        ui.add(pages)
