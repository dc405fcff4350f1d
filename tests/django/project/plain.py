"""For `forebay work plain:worker`."""

import os
from importlib import import_module

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
django.setup()
worker = import_module("site_app.tasks").worker
