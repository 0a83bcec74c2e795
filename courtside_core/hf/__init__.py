"""Base classes and code export for Transformers models, processors and pipelines."""
