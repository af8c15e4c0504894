"""The root of the `truthserum` command."""

from importlib import import_module

import click

from truthserum.errors import TruthSerumError

# Mounted by name, so that serving never imports the training libraries, and --help imports none.
_COMMANDS = {
    "train": ("truthserum_training.commands.train", "Fit a model to a table."),
    "predict": ("truthserum.cli.predict", "Decide each row of a file."),
    "evaluate": ("truthserum_training.commands.evaluate", "Measure a model on a labelled file."),
    "serve": ("truthserum_service.commands.serve", "Serve the models, and record each decision."),
    "aggregate": ("truthserum.cli.aggregate", "Decide items from a table of votes."),
    "ask": ("truthserum.cli.ask", "Put a table's items to a jury of language models."),
    "demo": ("truthserum_training.commands.demo", "Train a demo model, and serve it."),
    "models": ("truthserum.cli.models", "List the models, their versions and their history."),
    "promote": (
        "truthserum_service.commands.promote",
        "Serve a staged version, perhaps only if it is better.",
    ),
    "pin": ("truthserum.cli.models", "Hold a model at one version, or roll it back."),
    "unpin": ("truthserum.cli.models", "Serve a model's newest version again."),
    "audit": ("truthserum_service.commands.audit", "Verify, export or erase decisions, and load outcomes."),
}
_DETAILS_SHOWN = 10


class _Root(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(_COMMANDS[cmd_name][0]), cmd_name) if cmd_name in _COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except TruthSerumError as error:
            more = [detail.message for detail in error.details if detail.message not in error.message]
            raise click.ClickException("\n  ".join([error.message, *more[:_DETAILS_SHOWN]])) from error
        except ModuleNotFoundError as error:
            raise click.ClickException(
                f"This needs the library {str(error.name).partition('.')[0]}, which an installation for "
                "serving alone lacks: use the full image, or run pip install . in a clone."
            ) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Root, context_settings={"show_default": True, "help_option_names": ["-h", "--help"]})
@click.version_option(package_name="truthserum")
def main() -> None:
    """Train a voting ensemble from a table, serve it, and account for every decision."""
