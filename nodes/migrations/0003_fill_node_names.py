from django.apps.registry import Apps
from django.db import migrations, models


def fill(apps: Apps, schema_editor: object) -> None:
    NodeName = apps.get_model("nodes.NodeName")
    named = apps.get_model("nodes.Node").objects.filter(spec__has_key="names")
    NodeName.objects.bulk_create(
        NodeName(node_id=node.pk, target_name=target_name, name=name)
        for node in named.iterator()
        for target_name, name in (node.spec or {})["names"].items()
    )


class Migration(migrations.Migration):
    dependencies = [("nodes", "0002_node_names")]
    operations = [
        migrations.RunPython(fill),
    ]
