import os

from psycopg.conninfo import conninfo_to_dict

SECRET_KEY = "only for the tests"
INSTALLED_APPS = ["forebay.django", "site_app"]
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": (options := conninfo_to_dict(os.environ["APP_DATABASE_URL"])).pop("dbname"),
        "OPTIONS": options | {"application_name": "site"},
        "CONN_MAX_AGE": None,
    }
}
if "POOL" in os.environ:
    DATABASES["default"]["CONN_MAX_AGE"] = 0
    DATABASES["default"]["OPTIONS"]["pool"] = {"min_size": 1, "max_size": 3}
TASKS = {
    "default": {
        "BACKEND": "forebay.django.Backend",
        "QUEUES": ["default", "patient"],
        "OPTIONS": {"queues": {"patient": {"max_attempts": 2, "backoff": 0.1}}},
    }
}
FOREBAY_OUTBOX = "OUTBOX" in os.environ
