from django.apps import AppConfig


class GitConfig(AppConfig):
    name = "platforms.git"

    def ready(self) -> None:
        from platforms.git.resources import YamlFile
        from platforms.git.target import Git
        from sync.types import resource_types, target_types

        target_types.add(Git())
        resource_types.add(YamlFile())
