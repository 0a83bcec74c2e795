# The paper's table 5: RGB alone.
extends: bfmd-ablation-full
model:
  config:
    inputs: [rgb]
