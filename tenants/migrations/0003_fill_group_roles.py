from django.apps.registry import Apps
from django.db import migrations, models


def fill(apps: Apps, schema_editor: object) -> None:
    GroupRole = apps.get_model("tenants.GroupRole")
    GroupRole.objects.bulk_create(
        GroupRole(tenant_id=pk, group=group, role=role)
        for pk, spec in apps.get_model("core.Record").objects.filter(kind="tenant").values_list("pk", "spec")
        for group, role in spec.get("groups", {}).items()
    )


class Migration(migrations.Migration):
    dependencies = [("tenants", "0002_group_roles")]
    operations = [
        migrations.RunPython(fill),
    ]
