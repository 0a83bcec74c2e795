# The paper's model on the quarter of each clip's tubelets that moves most, with a tokenizer trained on the
# captions.
extends: bfmd-paper
model:
  preset: fast
  tokenizer: captions
