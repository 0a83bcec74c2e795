# The starter's second stage, initialized from a bfmd-starter run. Direction is learned late, with more weight
# on the caption loss.
extends: bfmd-starter
seed: 1
epochs: 12
learning_rate: 2.0e-3
model:
  init_from: ???
  config: {semantic_loss_weight: 2}
