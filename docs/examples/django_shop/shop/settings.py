import os

from psycopg.conninfo import conninfo_to_dict

DEBUG = True
SECRET_KEY = "only for this example"
ROOT_URLCONF = "shop.urls"
INSTALLED_APPS = ["forebay.django", "shop"]

database = conninfo_to_dict(os.environ["APP_DATABASE_URL"])
DATABASES = {
    "default": {"ENGINE": "django.db.backends.postgresql", "NAME": database.pop("dbname"), "OPTIONS": database}
}

TASKS = {"default": {"BACKEND": "forebay.django.Backend", "OPTIONS": {"settings": {"max_attempts": 5}}}}
FOREBAY_OUTBOX = True  # inside transaction.atomic(), a job is a row of that transaction
