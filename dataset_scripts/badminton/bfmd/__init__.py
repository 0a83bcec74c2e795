"""The BFMD package format: `files` defines its layout and schemas, and `labels` reads shots and rallies."""
