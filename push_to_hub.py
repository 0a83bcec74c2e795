"""`courtside push`, as a script."""

import sys

from courtside.cli import main

if __name__ == "__main__":
    sys.argv.insert(1, "push")
    main()
