from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("tenants", "0001_initial")]
    operations = [
        # Tenant is a proxy of Record, so no table changes.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField(
                    "membership",
                    "tenant",
                    models.ForeignKey("tenants.tenant", models.CASCADE, related_name="memberships"),
                ),
                migrations.AlterField(
                    "token",
                    "tenant",
                    models.ForeignKey(
                        "tenants.tenant", models.CASCADE, null=True, blank=True, related_name="+"
                    ),
                ),
            ]
        ),
        migrations.CreateModel(
            "GroupRole",
            [
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("tenant", models.ForeignKey("tenants.tenant", models.CASCADE, related_name="group_roles")),
                ("group", models.TextField()),
                (
                    "role",
                    models.CharField(
                        max_length=16,
                        choices=[("owner", "Owner"), ("member", "Member"), ("viewer", "Viewer")],
                    ),
                ),
            ],
        ),
    ]
