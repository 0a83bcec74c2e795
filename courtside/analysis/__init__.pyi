from .court.detector import find_court as find_court
from .score import infer_score as infer_score
from .sources.loader import load_match as load_match
from .tactics.config import load_tactics as load_tactics
from .tactics.filters import select_rallies as select_rallies
