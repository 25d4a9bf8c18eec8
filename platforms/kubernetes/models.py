from django.db import models

from nodes.models import Pool


class Eviction(models.Model):
    """An approved eviction: pods of these namespaces may be evicted from these claims' nodes."""

    pool = models.OneToOneField(Pool, models.CASCADE, related_name="eviction")
    claims = models.JSONField()
    namespaces = models.JSONField()
