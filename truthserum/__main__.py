"""`python -m truthserum`."""

from truthserum.cli import main

if __name__ == "__main__":
    main(prog_name="truthserum")
