from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("nodes", "0001_initial"), ("tenants", "0001_initial")]
    operations = [
        # Tenant is a proxy of Record, so no table changes.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField(
                    "claim",
                    "tenant",
                    models.ForeignKey(
                        "tenants.tenant", models.SET_NULL, null=True, blank=True, related_name="+"
                    ),
                ),
            ]
        ),
        migrations.CreateModel(
            "NodeName",
            [
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("node", models.ForeignKey("nodes.node", models.CASCADE, related_name="given_names")),
                ("target_name", models.CharField(max_length=100, db_index=True)),
                ("name", models.CharField(max_length=253)),
            ],
        ),
    ]
