from django.db import migrations


class Migration(migrations.Migration):
    """Stands for one that a later release brings."""
