from django.db import models

from nodes.models import Pool


class Eviction(models.Model):
    """What an approver has agreed to in a plan: that these namespaces' pods leave these claims' nodes."""

    pool = models.OneToOneField(Pool, models.CASCADE, related_name="eviction")
    claims = models.JSONField()
    namespaces = models.JSONField()
