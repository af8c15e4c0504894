"""The root of the `truthserum` command."""

from importlib import import_module

import click

from truthserum.errors import TruthSerumError

# Mounted by name, so that serving never imports the training libraries.
_COMMANDS = {
    "train": "truthserum_training.commands.train",
    "predict": "truthserum.cli.predict",
    "evaluate": "truthserum_training.commands.evaluate",
    "serve": "truthserum_service.commands.serve",
    "aggregate": "truthserum.cli.aggregate",
    "demo": "truthserum_training.commands.demo",
    "models": "truthserum.cli.models",
    "pin": "truthserum.cli.models",
    "unpin": "truthserum.cli.models",
    "audit": "truthserum_service.commands.audit",
}
_DETAILS_SHOWN = 10


class _Root(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(_COMMANDS[cmd_name]), cmd_name) if cmd_name in _COMMANDS else None

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except TruthSerumError as error:
            more = [detail.message for detail in error.details if detail.message not in error.message]
            raise click.ClickException("\n  ".join([error.message, *more[:_DETAILS_SHOWN]])) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Root, context_settings={"show_default": True, "help_option_names": ["-h", "--help"]})
@click.version_option(package_name="truthserum")
def main() -> None:
    """Train a voting ensemble from a table, serve it, and account for every decision."""
