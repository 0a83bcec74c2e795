from .badminton.package import render_badminton as render_badminton
from .basketball.renderer import render_basketball as render_basketball
