from sync.api import HoldableEndpoint


class NodeActions(HoldableEndpoint):
    lists = ("nodes",)
