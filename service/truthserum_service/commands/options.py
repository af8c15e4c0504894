"""Options that `serve` and `audit` share."""

import click

from truthserum_service.settings import Settings

audit_url_option = click.option(
    "--audit-url",
    metavar="URL",
    default=Settings.audit_url,
    envvar="TRUTHSERUM_AUDIT_URL",
    show_envvar=True,
    help="The audit store: sqlite:///FILE or postgresql://USER:PASSWORD@HOST/DATABASE.",
)
