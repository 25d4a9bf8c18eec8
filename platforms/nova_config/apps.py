from django.apps import AppConfig


class NovaConfig(AppConfig):
    name = "platforms.nova_config"
    label = "nova"  # it names the tables and migrations that sites have stored
