"""The parser on NBA_Streaming's released captions, compared with their source logs."""

import csv
import json

from dataset_scripts.basketball.conversion.labels import compute_event_flags
from dataset_scripts.basketball.nba_streaming import read_events
from dataset_scripts.basketball.play_by_play import read_game_log
from dataset_scripts.basketball.play_by_play.chains import event_chains
from dataset_scripts.report import ConversionReport
from modeling_nbastream.fact_check import neutralize_possessives
from modeling_nbastream.facts import EVENT_TYPES, UNKNOWN
from modeling_nbastream.text.parser import parse_commentary
from modeling_nbastream.text.player_names import are_names_compatible
from modeling_nbastream.wording import describe


def read_released_captions(real_data):
    files = sorted((real_data / "nba_streaming").glob("*/*.json"))
    return [entry["caption"] for file in files for entry in json.loads(file.read_text(encoding="utf-8"))]


def test_parse_commentary_released_captions_parse_completely(real_data):
    with (real_data / "nba_unusual_captions.tsv").open(encoding="utf-8") as file:
        unusual_captions = [row["caption"] for row in csv.DictReader(file, delimiter="\t")]
    captions = read_released_captions(real_data)
    assert (len(captions), len(unusual_captions)) == (358, 99)
    for caption in captions + unusual_captions:
        facts = parse_commentary(caption)
        assert facts.event_type in EVENT_TYPES and UNKNOWN not in (facts.action, facts.family), caption
        assert facts.main_player in caption and not facts.unparsed, caption


def test_describe_released_captions_mostly_match_verbatim(real_data):
    captions = read_released_captions(real_data)
    assert sum(describe(parse_commentary(text)) == neutralize_possessives(text) for text in captions) == 292


def test_parse_commentary_released_captions_match_log_rows(real_data, tmp_path):
    log = read_game_log(real_data / "nba_pbp" / "liveflat_0022500001.csv")
    plays_by_number = {
        number: logged_play.play for logged_play in log.plays for number in logged_play.numbers
    }
    facts_by_number = {
        number: chain.facts
        for chain in event_chains(log)
        for logged_play in chain.plays
        for number in logged_play.numbers
    }
    files = sorted((real_data / "nba_streaming_legacy").glob("0022500001_*.json"))
    events = [event for file in files for event in read_events(file, ConversionReport(tmp_path))]
    # This copy of the log has no jump balls and no violations.
    missing_types = [event.facts.event_type for event in events if event.event_id not in plays_by_number]
    assert (len(events), sorted(missing_types)) == (113, ["jump_ball", "jump_ball", "violation"])
    mismatches = []
    for event in (event for event in events if event.event_id in plays_by_number):
        parsed_play, row = event.facts.plays[0], plays_by_number[event.event_id]
        for field in ("kind", "points", "made", "blocked", "assisted"):
            assert getattr(parsed_play, field) == getattr(row, field), event.caption
        assert are_names_compatible(parsed_play.player, row.player), event.caption
        if event.facts.event_type != facts_by_number[event.event_id].event_type:
            mismatches.append((event.facts.event_type, compute_event_flags(event, log.roster)))
    # The release merges these baskets with the foul of a later play.
    assert mismatches == [("shot_foul_chain", {"unrelated_foul"})] * 5
