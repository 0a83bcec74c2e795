"""`courtside train`, as a script for `accelerate launch` and `torchrun`."""

import sys

from courtside.cli import main

if __name__ == "__main__":
    sys.argv.insert(1, "train")
    main()
