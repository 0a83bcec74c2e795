"""Sport-independent OCR of scoreboard graphics.

`frame_reader` samples a video, `images` analyzes grayscale pixels, `ocr` runs the text networks, and `words`
locates and reads single words. This package imports no sport.
"""
