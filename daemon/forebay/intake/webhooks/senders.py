"""Form builders and ad platforms that post to a webhook, one file each."""

from forebay.intake.webhooks.facebook import FACEBOOK
from forebay.intake.webhooks.framer import FRAMER
from forebay.intake.webhooks.generic import GENERIC
from forebay.intake.webhooks.google_ads import GOOGLE_ADS
from forebay.intake.webhooks.jotform import JOTFORM
from forebay.intake.webhooks.reform import REFORM
from forebay.intake.webhooks.tally import TALLY
from forebay.intake.webhooks.typeform import TYPEFORM
from forebay.intake.webhooks.webflow import WEBFLOW

SENDERS = {
    "typeform": TYPEFORM,
    "tally": TALLY,
    "reform": REFORM,
    "webflow": WEBFLOW,
    "jotform": JOTFORM,
    "framer": FRAMER,
    "google_ads": GOOGLE_ADS,
    "facebook": FACEBOOK,
    "generic": GENERIC,
}
