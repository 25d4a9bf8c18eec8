from django.apps.registry import Apps
import hashlib

import orjson
from django.db import migrations


def fill(apps: Apps, schema_editor: object) -> None:
    requests = apps.get_model("approvals.Request").objects.exclude(idempotency_key="")
    for pk in list(requests.values_list("pk", flat=True)):
        sent = orjson.dumps(requests.values_list("specs", flat=True).get(pk=pk), option=orjson.OPT_SORT_KEYS)
        requests.filter(pk=pk).update(sent_digest=hashlib.sha256(sent).hexdigest())


class Migration(migrations.Migration):
    dependencies = [("approvals", "0003_sent_digest")]
    operations = [migrations.RunPython(fill)]
