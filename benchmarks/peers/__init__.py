"""Other tools, each run in an environment of its own. These modules never import truthserum."""
