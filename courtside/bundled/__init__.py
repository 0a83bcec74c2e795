"""The bundled models: weights (`weights/`), export as one repo (`repo`) and rebuild scripts (`rebuild`)."""
