"""`truthserum audit`."""

import click

from truthserum_service.commands.audit.export import export
from truthserum_service.commands.audit.outcomes import outcomes
from truthserum_service.commands.audit.purge import purge
from truthserum_service.commands.audit.replay import replay_command
from truthserum_service.commands.audit.verify import checkpoint, verify


@click.group(commands=[checkpoint, export, outcomes, purge, replay_command, verify])
def audit() -> None:
    """Verify, export, replay or erase recorded decisions, and load their outcomes."""
