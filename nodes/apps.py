from django.apps import AppConfig


class NodesConfig(AppConfig):
    name = "nodes"

    def ready(self) -> None:
        from approvals.importing import importers
        from core.api import endpoints
        from core.kinds import kinds
        from core.listing import listings
        from core.pages import ui
        from core.registry import hooks
        from nodes import api, engine, node_kind, pages, pools
        from nodes.importers import NODES
        from nodes.listings import Nodes, Pools

        kinds.add(node_kind.NodeKind(), pools.PoolKind())
        listings.add(Nodes(), Pools("pool"))
        importers.add(NODES)
        hooks.add(engine.Fleet())
        endpoints.add(api.NodeActions)
        ui.add(pages)
