"""The --port option of `serve` and `demo`."""

import click


class PortOption(click.Option):
    """Beside a Service named truthserum, Kubernetes sets TRUTHSERUM_PORT to that Service's address."""

    def resolve_envvar_value(self, ctx: click.Context) -> str | None:
        value = super().resolve_envvar_value(ctx)
        return None if value is None or "://" in value else value
