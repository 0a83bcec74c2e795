# The last row of the paper's tables 4 and 5. Modality dropout is not in the paper, and would confound the
# ablations.
extends: bfmd-paper
model:
  config:
    modality_dropout: 0
