from .converters import convert_bfmd as convert_bfmd
from .converters import convert_label_studio as convert_label_studio
from .converters import convert_shuttleset as convert_shuttleset
from .finebadminton import convert_finebadminton as convert_finebadminton
