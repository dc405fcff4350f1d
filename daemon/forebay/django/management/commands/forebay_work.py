"""`manage.py forebay_work`, which is `forebay work` for all of a project's jobs."""

import json
import os
import sys
from argparse import ArgumentParser
from typing import Any

import click
from django.core.management.base import BaseCommand, CommandError
from django.db import connections

from forebay.cli.commands import work
from forebay.model.errors import ForebayError

OPTIONS_VARIABLE = "FOREBAY_DJANGO_OPTIONS"  # tells the child processes what to load
_WORK_OPTIONS = [each for each in work.command.params if isinstance(each, click.Option)]


class Command(BaseCommand):  # type: ignore[misc]
    help = "Run the project's Forebay jobs: those in each app's tasks.py, and those of django.tasks."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("target", nargs="?", metavar="MODULE:WORKER", help="Run only this worker's jobs.")
        parser.add_argument("--job", action="append", default=[], help="Run only this job. May be repeated.")
        for option in _WORK_OPTIONS:
            parser.add_argument(*option.opts, action="store_true" if option.is_flag else "store", help=option.help)

    def handle(self, *_: Any, **options: Any) -> None:
        os.environ[OPTIONS_VARIABLE] = json.dumps(
            {"path": sys.path, "target": options["target"], "jobs": options["job"]}
        )
        connections.close_all()  # Django's checks may have opened some, and only the child processes run jobs
        arguments = ["forebay.django.project:worker"]
        for option in _WORK_OPTIONS:
            if (value := options[option.name or ""]) not in (None, False):
                arguments += option.opts[:1] if option.is_flag else [option.opts[0], str(value)]
        try:
            work.command.main(arguments, standalone_mode=False)
        except click.ClickException as error:
            raise CommandError(error.format_message()) from None
        except ForebayError as error:
            raise CommandError(str(error)) from None
