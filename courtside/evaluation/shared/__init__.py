"""Systems, prediction files, leakage checks, results directories and reports for both sports."""
