"""A command whose --help lists its flags under headings."""

from collections.abc import Mapping, Sequence
from typing import Any

import click


class SectionedCommand(click.Command):
    """`sections` gives the flags under each heading. The last heading also takes any that are not listed."""

    def __init__(self, *arguments: Any, sections: Mapping[str, Sequence[str]], **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._sections = sections

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [one for one in self.get_params(ctx) if isinstance(one, click.Option)]
        records = {option.opts[0]: option.get_help_record(ctx) for option in options}
        listed = {flag for flags in self._sections.values() for flag in flags}
        *sections, (last, own) = self._sections.items()
        rest = [*own, *(flag for flag in records if flag not in listed)]
        for heading, flags in [*sections, (last, rest)]:
            with formatter.section(heading):
                formatter.write_dl([record for flag in flags if (record := records.get(flag))])
