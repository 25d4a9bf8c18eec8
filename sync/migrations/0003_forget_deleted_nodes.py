from django.apps.registry import Apps
from django.db import migrations, models


def forget(apps: Apps, schema_editor: object) -> None:
    """A hold could name a node that has since been deleted, which a foreign key would refuse."""
    nodes = apps.get_model("nodes.Node").objects.values("pk")
    apps.get_model("sync.Hold").objects.exclude(node_id__in=nodes).update(node_id=None)


class Migration(migrations.Migration):
    dependencies = [("sync", "0002_whereabouts"), ("nodes", "0001_initial")]
    operations = [
        migrations.RunPython(forget),
    ]
