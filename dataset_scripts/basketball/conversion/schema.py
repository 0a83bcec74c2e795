"""The features of basketball datasets, and conversion of periods to rows. Unknown values are null."""

from datasets import Features, List, Value

from dataset_scripts.basketball.periods import AnnotatedEvent, GamePeriod
from dataset_scripts.rows import DatasetRow
from modeling_nbastream.facts import EventAttributes

UNITS = (
    "Seconds count from the first frame of `video`, and `clock_s` is the time left in the period. "
    "Period 5 is the first overtime. A label that the caption does not give is `unknown`."
)

_TEXT, _INTEGER, _FLAG, _SECONDS = Value("string"), Value("int32"), Value("bool"), Value("float64")
_PERIOD = {"source": _TEXT, "game": _TEXT, "period": _INTEGER, "video": _TEXT}
_PLAY = {
    "kind": _TEXT,
    "player": _TEXT,
    "action": _TEXT,
    "points": _INTEGER,
    "made": _FLAG,
    "assisted": _FLAG,
    "blocked": _FLAG,
    "teammate": _TEXT,
    "opponent": _TEXT,
}

EVENTS = Features(
    {
        "id": _TEXT,
        **_PERIOD,
        "start_s": _SECONDS,
        "end_s": _SECONDS,
        "caption": _TEXT,
        "event_type": _TEXT,
        "family": _TEXT,
        "action": _TEXT,
        "attributes": dict.fromkeys(EventAttributes._fields, _TEXT),
        "main_player": _TEXT,
        "players": List(_TEXT),
        "roles": List(_TEXT),
        "flags": List(_TEXT),
        "event_id": _INTEGER,
        "clock_s": _SECONDS,
        "plays": List(_PLAY),
        "unparsed": List(_TEXT),
    }
)
PERIODS = Features(
    {
        **_PERIOD,
        "ball": _TEXT,
        "duration_s": _SECONDS,
        "unlogged_spans": List({"start_s": _SECONDS, "end_s": _SECONDS}),
        "event_count": _INTEGER,
        "roster_given": _FLAG,
        "roster": List({"name": _TEXT, "team": _TEXT, "number": _TEXT, "person_id": _TEXT}),
        "events": List({"start_s": _SECONDS, "end_s": _SECONDS, "caption": _TEXT, "event_type": _TEXT}),
    }
)

CONFIGS = {"events": EVENTS, "periods": PERIODS}


def build_event_rows(period: GamePeriod, common_columns: DatasetRow) -> list[DatasetRow]:
    """Return the `events` rows of `period`. `common_columns` are the columns that both configs have."""
    return [
        {"id": f"{period.name}/{index:03d}", **common_columns, **_build_event_row(event)}
        for index, event in enumerate(period.events)
    ]


def _build_event_row(event: AnnotatedEvent) -> DatasetRow:
    facts, players = event.facts, event.facts.players
    return {
        "start_s": event.start_s if event.is_timed else None,
        "end_s": event.end_s if event.is_timed else None,
        "caption": event.caption,
        "event_type": facts.event_type,
        "family": facts.family,
        "action": facts.action,
        "attributes": facts.attributes._asdict(),
        "main_player": facts.main_player,
        "players": [player.name for player in players],
        "roles": [player.role for player in players],
        "flags": event.flags,
        "event_id": event.event_id,
        "clock_s": event.clock_s,
        "plays": [vars(play) for play in facts.plays],
        "unparsed": facts.unparsed,
    }


def build_period_row(period: GamePeriod, common_columns: DatasetRow, events: list[DatasetRow]) -> DatasetRow:
    event_columns = PERIODS["events"].feature
    return common_columns | {
        "unlogged_spans": [{"start_s": start_s, "end_s": end_s} for start_s, end_s in period.unlogged_spans],
        "event_count": len(events),
        "roster": [vars(entry) for entry in period.roster.entries],
        "events": [{name: event[name] for name in event_columns} for event in events],
    }
