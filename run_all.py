"""Run the whole experiment: the same as `bench run`."""

import sys

from sennbench.cli import main

if __name__ == "__main__":
    main(["run", *sys.argv[1:]])
