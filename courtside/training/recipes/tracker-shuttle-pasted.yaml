# The second stage: start from a run of the first, and add pasted shuttles.
extends: tracker-shuttle-first
learning_rate: 3.0e-3
# The validation loss is dominated by a few shuttles on the floor, and does not correlate with accuracy.
keep: last
model:
  init_from: ???
data: {pasted: 3, repeats: 5}
