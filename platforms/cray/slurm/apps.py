from django.apps import AppConfig


class CraySlurmConfig(AppConfig):
    name = "platforms.cray.slurm"
    label = "slurm"  # it names the tables and migrations that sites have stored
