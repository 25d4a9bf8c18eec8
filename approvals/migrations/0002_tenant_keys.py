from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("approvals", "0001_initial"), ("tenants", "0001_initial")]
    operations = [
        # Tenant is a proxy of Record, so no table changes.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField(
                    "revision",
                    "tenant",
                    models.ForeignKey("tenants.tenant", models.SET_NULL, null=True, related_name="+"),
                ),
            ]
        ),
    ]
