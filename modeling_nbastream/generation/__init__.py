"""Text generation from facts: prompts, speculative decoding and the checked sentence generator."""
