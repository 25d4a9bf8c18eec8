from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("approvals", "0002_tenant_keys")]
    operations = [
        migrations.AddField(
            "request",
            "sent_digest",
            models.CharField(max_length=64, blank=True, help_text="Digest of the specs first sent with the key."),
        ),
    ]
