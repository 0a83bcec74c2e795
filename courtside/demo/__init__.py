"""The web demo. Only `app` and `server` import Gradio."""
