from .badminton.comparison import evaluate_captions as evaluate_captions
from .badminton.scoring import CaptionEvaluation as CaptionEvaluation
from .badminton.scoring import CaptionScores as CaptionScores
from .basketball.comparison import evaluate_commentary as evaluate_commentary
from .basketball.scoring import CommentaryEvaluation as CommentaryEvaluation
from .basketball.scoring import CommentaryScores as CommentaryScores
from .metrics.statistics import Estimate as Estimate
from .shared.reports import format_evaluation as format_evaluation

METRICS_MODULE: str
