"""Frame-exact reading of video files.

Data flows through `container`, `packets`, `index`, `decoder`, `pixels` and `reader`, in this order.
"""
