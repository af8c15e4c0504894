"""Online: serve bundles over HTTP and record every decision."""
