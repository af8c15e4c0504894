"""Online: serve bundles over HTTP and record every decision. Programs use its commands and routes."""

__all__: list[str] = []
