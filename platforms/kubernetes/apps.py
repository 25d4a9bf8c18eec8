from django.apps import AppConfig


class KubernetesConfig(AppConfig):
    name = "platforms.kubernetes"
    label = "kubernetes"  # it names the tables and migrations that sites have stored
