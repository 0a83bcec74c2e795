"""Run a command, and print its wall-clock seconds, CPU seconds and `ru_maxrss`.

A child inherits its parent's peak memory, so the parent must be a minimal process such as this one.
"""

import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    start = time.perf_counter()
    exit_code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
    seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    print(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
    sys.exit(exit_code)
