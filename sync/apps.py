from django.apps import AppConfig


class SyncConfig(AppConfig):
    name = "sync"

    def ready(self) -> None:
        from sync import restores  # noqa: F401  (it registers)
        from sync.listings import list_remaining_kinds

        list_remaining_kinds()
