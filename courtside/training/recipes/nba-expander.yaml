# LoRA on a chat model, from facts to the captions of a basketball dataset. See docs/training.md.
task: expansion
# For a few hundred captions. One epoch suffices for all of NBA_Streaming.
epochs: 3
batch_size: 4
learning_rate: 1.0e-3
schedule: cosine
warmup_steps: 10
max_grad_norm: 1
lora: {rank: 16, alpha: 32}
