from django.apps.registry import Apps
from django.db import migrations, models


def fill(apps: Apps, schema_editor: object) -> None:
    NodeName, named = (
        apps.get_model("nodes.NodeName"),
        apps.get_model("nodes.Node").objects.filter(spec__has_key="names"),
    )
    NodeName.objects.bulk_create(
        NodeName(node_id=pk, target_name=target_name, name=name)
        for pk, spec in named.values_list("pk", "spec")
        for target_name, name in spec["names"].items()
    )


class Migration(migrations.Migration):
    dependencies = [("nodes", "0002_node_names")]
    operations = [
        migrations.RunPython(fill),
    ]
