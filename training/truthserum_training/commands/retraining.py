"""A new version inherits the settings of the one that is served.

Settings are kept as the words that were typed, so a new flag of `train` is inherited with no code of its own.
"""

import shlex
from collections.abc import Collection, Mapping
from dataclasses import fields
from typing import Any

import click

from truthserum.bundles.files import read_manifest
from truthserum.bundles.manifest import Setting
from truthserum.bundles.repository import Repository
from truthserum.errors import BundleError, InputError
from truthserum.tables import ReadOptions, Table
from truthserum_training.commands.earlier_settings import settings_of, unrecorded_flags
from truthserum_training.commands.help_sections import SectionedCommand

_OF_THE_RUN = {
    "--name",
    "--models",
    "--stage",
    "--cluster",
    "--unlabeled",
    "--unseen-by",
    "--fresh",
    "--forget",
}
_OF_THE_FILES = {"no_header", *(field.name for field in fields(ReadOptions))} - {"missing"}

_CUMULATIVE = ("--cost", "--ignore", "--type", "--keep-case", "--missing", "--scores", "--voter")
"""These add to what is inherited, so that ignoring one more column brings no other back."""


class InheritingCommand(SectionedCommand):
    """It takes `--fresh` and `--forget`, and passes on `settings`: the inherited ones, then the typed.

    It also passes on the `order` of the served version's columns, on which callers that send a matrix rely.
    """

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # The first pass shows the help, refuses bad flags and finds the repository.
        super().parse_args(ctx, [*args])
        typed = self._settings(self.make_parser(ctx).parse_args([*args])[0])
        forgotten = {f"--{flag.removeprefix('--')}" for flag in ctx.params["forget"]}
        if unknown := forgotten - self._options().keys():
            raise click.BadParameter(f"{min(unknown)} is not inherited.", ctx, param_hint="--forget")
        repository, name = ctx.params["repository"], ctx.params["name"]
        fresh = ctx.params["fresh"] or not repository.versions(name)
        inherited, order = ([], []) if fresh else self._inherited(repository, name, typed, forgotten)
        ctx.params.clear()
        rest = super().parse_args(ctx, [*(word for setting in inherited for word in setting), *args])
        del ctx.params["fresh"], ctx.params["forget"]
        ctx.params.update(settings=[*inherited, *typed], order=order)
        return rest

    def _options(self) -> dict[str, click.Option]:
        """Those that are inherited, by flag."""
        options = (one for one in self.params if isinstance(one, click.Option))
        return {
            one.opts[0]: one
            for one in options
            if one.opts[0] not in _OF_THE_RUN and one.name not in _OF_THE_FILES
        }

    def _settings(self, parsed: Mapping[Any, Any]) -> list[Setting]:
        settings = []
        for flag, option in self._options().items():
            # An option that was not typed is absent, or holds a marker of click's.
            given: Any = parsed.get(option.name)
            if given is True:
                settings.append([flag])
            elif isinstance(given, str | tuple | list):
                values: Any = given if option.multiple else [given]
                settings += [[flag, value] if option.nargs == 1 else [flag, *value] for value in values]
        return settings

    def _inherited(
        self, repository: Repository, name: str, typed: list[Setting], forgotten: Collection[str]
    ) -> tuple[list[Setting], list[str]]:
        """The settings, which it prints, and the columns. If every version is staged, the newest one's."""
        version = repository.served(name) or repository.versions(name)[-1]
        try:
            manifest = read_manifest(folder := repository.folder(name, version))
        except BundleError as error:
            raise InputError(f"{error.message} To train without its settings, pass --fresh.") from error
        for flags in unrecorded_flags(manifest):
            if {*forgotten, *(flag for flag, *_ in typed)}.isdisjoint(flags):
                raise InputError(
                    f"{name}:{version} was trained with {' or '.join(flags)}, and does not record how. "
                    f"Pass it again, or pass --forget {flags[0].removeprefix('--')}."
                )
        replaced = set(map(_subject, typed))
        kept = [
            setting
            for setting in settings_of(manifest, folder)
            if setting[0] not in forgotten and _subject(setting) not in replaced
        ]
        if kept:
            click.echo(f"Inherited from {name}:{version}: {' '.join(map(shlex.join, kept))}", err=True)
            click.echo(
                "A flag overrides its setting, --forget FLAG drops it, and --fresh drops all.", err=True
            )
        return kept, manifest.table_schema.names


def _subject(setting: Setting) -> tuple[str, ...]:
    """Equal for two settings of which the later overrides the earlier, such as two costs of one mistake."""
    flag = setting[0]
    return (flag, setting[1].partition("=")[0]) if flag in _CUMULATIVE else (flag,)


def for_manifest(settings: list[Setting], table: Table) -> list[Setting]:
    """Columns are kept by name, since the next table's order may differ. Graphs are in the bundle."""
    named = []
    for flag, *words in (setting for setting in settings if setting[0] != "--voter"):
        if flag in ("--target", "--group", "--time", "--ignore", "--keep-case", "--type", "--votes"):
            column, equals, kind = words[0].partition("=")
            words = [f"{table.resolve(column)}{equals}{kind}"] if column.isdigit() else words
        named.append([flag, *words])
    return named
