"""The chains of two real logs, compared with NBA_Streaming's events for those games."""

import json
from difflib import SequenceMatcher

from dataset_scripts.basketball.play_by_play import read_game_log
from dataset_scripts.basketball.play_by_play.chains import event_chains
from modeling_nbastream.text.parser import parse_commentary
from modeling_nbastream.text.player_names import split_name

NOT_IN_THESE_LOGS = ("jump_ball", "violation")
MAX_TRUE_EVENT_S = 13


def summarize_facts(facts):
    return facts.event_type, split_name(facts.main_player).last


def test_event_chains_real_logs_match_released_events(real_data):
    matched_count = released_count = 0
    for game in ("0022500001", "0022500002"):
        chains = event_chains(read_game_log(real_data / "nba_pbp" / f"liveflat_{game}.csv"))
        for path in (real_data / "nba_streaming" / game).glob("Q?.json"):
            events = sorted(json.loads(path.read_text(encoding="utf-8")), key=lambda event: event["end_time"])
            released_events = [
                summarize_facts(facts)
                for event in events
                if (facts := parse_commentary(event["caption"])).event_type not in NOT_IN_THESE_LOGS
                and event["end_time"] - event["start_time"] <= MAX_TRUE_EVENT_S
            ]
            actual = [
                summarize_facts(chain.facts)
                for chain in chains
                if chain.in_dataset and chain.plays[0].period == int(path.stem[1])
            ]
            matched_count += sum(
                block.size
                for block in SequenceMatcher(None, released_events, actual, False).get_matching_blocks()
            )
            released_count += len(released_events)
    assert released_count > 250
    assert matched_count / released_count >= 0.95
