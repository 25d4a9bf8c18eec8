from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("core", "0001_initial"), ("tenants", "0001_initial")]
    operations = [
        # Tenant is a proxy of Record, so no table changes.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField(
                    "record",
                    "tenant",
                    models.ForeignKey(
                        "tenants.tenant", models.CASCADE, null=True, blank=True, related_name="records"
                    ),
                ),
                migrations.AlterField(
                    "event",
                    "tenant",
                    models.ForeignKey(
                        "tenants.tenant", models.SET_NULL, null=True, blank=True, related_name="+"
                    ),
                ),
            ]
        ),
    ]
