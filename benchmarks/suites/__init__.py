"""One module per feature. Its `build_cases(inputs)` writes the inputs and yields the cases to time."""
