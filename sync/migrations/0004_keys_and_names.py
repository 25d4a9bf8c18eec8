from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("sync", "0003_forget_deleted_nodes"), ("tenants", "0001_initial")]
    operations = [
        # Tenant is a proxy of Record, so no table changes.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField(
                    "resource",
                    "tenant",
                    models.ForeignKey("tenants.tenant", models.SET_NULL, null=True, related_name="+"),
                ),
            ]
        ),
        migrations.RenameField("hold", "node_id", "node"),
        migrations.AlterField(
            "hold",
            "node",
            models.ForeignKey("nodes.node", models.SET_NULL, null=True, blank=True, related_name="holds"),
        ),
        migrations.RenameModel("Lease", "WorkerLock"),
        migrations.RenameModel("Whereabouts", "DatabaseIdentity"),
    ]
