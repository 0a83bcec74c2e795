# The paper's table 4: semantic feedback, without the token refiner.
extends: bfmd-ablation-full
model:
  config:
    use_token_refiner: false
