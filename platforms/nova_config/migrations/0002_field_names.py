from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("nova", "0001_initial")]
    operations = [
        migrations.RenameField("deployment", "held", "blocked"),
        migrations.RenameField("deployment", "standing_labels", "previous_labels"),
    ]
