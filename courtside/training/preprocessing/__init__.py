"""Data preparation shared by the tasks: caching, rendering and augmentation."""
