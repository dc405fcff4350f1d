from typing import Any

from django.apps import apps as installed_apps
from django.db import migrations

from forebay.client import outbox


def create_outbox(_: Any, editor: Any) -> None:
    is_applications_own = any(model._meta.db_table == outbox.TABLE for model in installed_apps.get_models())
    if editor.connection.vendor == "postgresql" and not is_applications_own:
        outbox.create_table(editor.connection)


class Migration(migrations.Migration):  # type: ignore[misc]
    initial = True
    # Reversing the migration keeps the table, which may hold jobs that Forebay has not read yet.
    operations = (migrations.RunPython(create_outbox, migrations.RunPython.noop),)
