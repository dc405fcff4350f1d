"""The settings reference, from the settings classes and the docstrings of their fields."""

import inspect
from collections.abc import Iterator

from forebay.config.access import Security, SingleSignOn, User
from forebay.config.descriptions import descriptions
from forebay.config.destinations import Destination
from forebay.config.forms import Captcha, Form, Texts
from forebay.config.http import OAuth, ServiceAccount
from forebay.config.integrations import Integration
from forebay.config.limits import Limits
from forebay.config.mail import MailServer
from forebay.config.operations import AlertMail, Alerts, Owners, Retention
from forebay.config.outboxes import Outbox
from forebay.config.schedules import Digest, Item, Schedule, Source, Timetable
from forebay.config.section import Section
from forebay.config.settings import Broker, Database, Retries, Server
from forebay.config.webhooks import Webhook
from forebay.connectors.close.settings import CloseDestination, CloseIntegration
from forebay.connectors.crm.settings import CrmDestination, CrmIntegration, OAuthIntegration
from forebay.connectors.facebook.settings import FacebookDestination, FacebookIntegration
from forebay.connectors.http.settings import Batch, Find, HttpDestination, HttpIntegration, Update
from forebay.connectors.hubspot.settings import HubSpotIntegration
from forebay.connectors.mailchimp.settings import MailchimpDestination, MailchimpIntegration
from forebay.connectors.salesforce.settings import SalesforceIntegration
from forebay.connectors.slack.settings import SlackDestination, SlackIntegration
from forebay.connectors.smtp.settings import SmtpDestination, SmtpIntegration
from forebay.jobs.settings import WorkerDestination, WorkerIntegration
from scripts.reference.markdown import link_to_heading, page, table
from scripts.reference.values import default_of, type_of

_INTRODUCTION = """\
This page lists every setting of the configuration file. [Configuration](configuration.md) explains the file's format,
including how to write secrets, durations, sizes and rates. Where a setting takes a list of values, you can also write a
single value. A setting with an empty Default cell is optional, unless its description says otherwise."""

_DESTINATION = "Its destinations have these settings:"


def _guide(title: str, name: str) -> str:
    return f"See [{title}](../guides/{name}.md)."


def _crm(kind: str) -> str:
    return f'An integration with `type = "{kind}"` has the [settings of all CRMs](#crms), and these:'


# Heading -> paragraphs and tables. A tuple of classes is one table, with the settings that those classes declare.
LAYOUT: dict[str, list[str | tuple[type[Section], ...]]] = {
    "Server": ["The table `[server]`.", (Server,)],
    "Database": ["The table `[database]`. See also [database URLs](configuration.md#database-urls).", (Database,)],
    "Broker": ["The table `[broker]`.", (Broker,)],
    "Security": [f"The table `[security]`. {_guide('Access', 'access')}", (Security,)],
    "Retries": ["The table `[retries]`.", (Retries,)],
    "Limits": ["The table `[limits]`. [Limits](limits.md) says what happens to a request that exceeds one.", (Limits,)],
    "Retention": [f"The table `[retention]`. {_guide('Retention', 'retention')}", (Retention,)],
    "Alerts": [
        f"The table `[alerts]`. {_guide('Monitoring', 'monitoring')}",
        (Alerts,),
        "The table `[alerts.mail]`:",
        (MailServer, AlertMail),
        "The table `[alerts.owners]`:",
        (Owners,),
    ],
    "Users": [f"The tables `[users.NAME]`. {_guide('Access', 'access')}", (User,)],
    "Single sign-on": [f"The table `[security.single_sign_on]`. {_guide('Access', 'access')}", (SingleSignOn,)],
    "Forms": [f"The tables `[forms.NAME]`. {_guide('Forms', 'forms')}", (Form,)],
    "Form texts": ["The table `[texts]` applies to every form, and `[forms.NAME.texts]` to one.", (Texts,)],
    "Captchas": ["The table `[forms.NAME.captcha]`.", (Captcha,)],
    "Webhooks": [f"The table `[forms.NAME.webhook]`. {_guide('Form builders', 'form-builders')}", (Webhook,)],
    "Integrations": [
        "The tables `[integrations.NAME]`. Every type has these settings, but some types have other defaults.",
        (Integration,),
    ],
    "Destinations": [
        "The tables `[destinations.NAME]`. Every type has these settings. See [Templates](templates.md), "
        "[Scheduling](../guides/scheduling.md) and [Consent](../guides/consent.md).",
        (Destination,),
    ],
    "HTTP": [
        f'{_guide("Any HTTP API", "http")} An integration with `type = "http"` has these settings:',
        (HttpIntegration,),
        "The table `[integrations.NAME.oauth]`, which a mail server's `oauth` also uses:",
        (OAuth,),
        "The table `[integrations.NAME.service_account]`:",
        (ServiceAccount,),
        "An `http` destination has these settings:",
        (HttpDestination,),
        "The table `[destinations.NAME.find]`:",
        (Find,),
        "The table `[destinations.NAME.update]`:",
        (Update,),
        "The table `[destinations.NAME.batch]`:",
        (Batch,),
    ],
    "CRMs": [
        f"{_guide('Connectors', 'connectors')} Close, HubSpot, Salesforce and Mailchimp integrations share these:",
        (CrmIntegration,),
        "All of them except Mailchimp can sign in with OAuth:",
        (OAuthIntegration,),
        "Their destinations share these settings:",
        (CrmDestination,),
    ],
    "Close": [_crm("close"), (CloseIntegration,), _DESTINATION, (CloseDestination,)],
    "HubSpot": [_crm("hubspot"), (HubSpotIntegration,)],
    "Salesforce": [_crm("salesforce"), (SalesforceIntegration,)],
    "Mailchimp": [_crm("mailchimp"), (MailchimpIntegration,), _DESTINATION, (MailchimpDestination,)],
    "Slack": [
        'An integration with `type = "slack"` has these settings:',
        (SlackIntegration,),
        _DESTINATION,
        (SlackDestination,),
    ],
    "SMTP": [
        f'{_guide("E-mail", "mail")} An integration with `type = "smtp"` has these settings:',
        (MailServer, SmtpIntegration),
        "Some defaults of its destinations depend on the recipient. *Your own people* are those whose address, or "
        "`{{ … }}@domain`, is written in `to`, `cc` or `bcc`. Any other address is one that a *visitor* chose.",
        (SmtpDestination,),
    ],
    "Facebook": [
        'A form whose webhook has `sender = "facebook"` gets an integration and a destination, both named '
        "`FORM-facebook`, which fetch its leads. To change their settings, write tables with that name. "
        "The integration has these settings:",
        (FacebookIntegration,),
        "The destination has these settings:",
        (FacebookDestination,),
    ],
    "Jobs": [
        f"The tables `[jobs.NAME]`. {_guide('Jobs', 'jobs')} A job takes the settings of an "
        "[integration](#integrations) and a [destination](#destinations), with these differences:",
        (WorkerIntegration, WorkerDestination),
    ],
    "Schedules": [
        f"The tables `[schedules.NAME]`. {_guide('Schedules', 'schedules')}",
        (Timetable, Schedule),
        "Each table in `items`:",
        (Item,),
        'The table `[schedules.NAME.source]`. A path in a reply is written with dots, as in `"paging.next.after"`.',
        (Source,),
        "The table `[schedules.NAME.report]`:",
        (Digest,),
    ],
    "Outboxes": [f"The tables `[outboxes.NAME]`. {_guide('Outboxes', 'outbox')}", (Outbox,)],
}

# The classes require these settings, but they are filled in before validation.
_FILLED_IN: dict[tuple[type[Section], str], str] = {
    (Destination, "type"): "the integration's",
    (CrmIntegration, "base_url"): "depends on the type",
    (MailchimpIntegration, "base_url"): "from `api_key`",
    (FacebookIntegration, "access_token"): "the webhook's",
    (FacebookDestination, "form"): "the webhook's form",
    (WorkerDestination, "integration"): "its own",
}


def settings_page() -> str:
    blocks = [_INTRODUCTION, " · ".join(map(link_to_heading, LAYOUT))]
    for heading, parts in LAYOUT.items():
        blocks += [f"## {heading}", *(part if isinstance(part, str) else _table(part) for part in parts)]
    return page("Settings", "the docstrings in the settings classes", blocks)


def _table(sections: tuple[type[Section], ...]) -> str:
    return table(("Setting", "Type", "Default", "Meaning"), (row for each in sections for row in _rows(each)))


def _rows(section: type[Section]) -> Iterator[tuple[str, str, str, str]]:
    for name in inspect.get_annotations(section):
        if field := section.model_fields.get(name):
            key = field.alias or name
            if field.is_required():
                default = _FILLED_IN.get((section, key), "required")
            else:
                default = f"`{written}`" if (written := default_of(field)) else ""
            yield f"`{key}`", type_of(field), default, descriptions(section)[key]
