"""Synthetic game logs and clock rows, including a simulated scoreboard with the true time of every play."""

import math
import random
from dataclasses import replace
from itertools import groupby
from types import SimpleNamespace

import numpy as np

from courtside_core.video_writer import write_video
from dataset_scripts.basketball.clock.clock_file import ClockRow, write_clock_file
from dataset_scripts.basketball.play_by_play import read_game_log
from dataset_scripts.basketball.play_by_play.game_log import GameLog, LoggedPlay
from modeling_nbastream.facts import Play
from modeling_nbastream.text.roster import Roster
from tests.utils.synthetic_logs import build_live_actions, write_json_log

STEP_S = 0.2
BASKET = Play("shot", "O. Ball", "layup", 2, True)
FOUL = Play("foul", "K. Marsh", "personal foul")
FREE_THROW = Play("free_throw", "O. Ball", "free throw", 1, True)


class SimulatedBroadcast:
    """The clock rows of a broadcast of `log`. `noisy` adds hidden scoreboards, replays and misreads."""

    def __init__(self, log, seed=0, noisy=False, rounding=math.floor):
        self.rows, self.true_times_s = [], {}
        self._random, self._noisy, self._rounding = random.Random(seed), noisy, rounding
        for self._period, plays in groupby(log.plays, lambda logged_play: logged_play.period):
            self._clock_s = 720.0 if self._period <= 4 else 300.0
            self._append_rows([None] * 100 + [self._clock_s] * 20)
            for clock_s, group in groupby(plays, lambda logged_play: logged_play.clock_s):
                self._run_clock_to(clock_s)
                self._simulate_plays(list(group))
            self._run_clock_to(0)
            self._hold_clock(4)

    def _append_rows(self, clocks):
        for clock_s in clocks:
            if clock_s is not None:
                clock_s = round(clock_s, 1) if clock_s < 60 else self._rounding(round(clock_s, 3))
                if self._noisy and self._random.random() < 0.01:
                    clock_s = self._random.choice([None, self._random.randrange(720)])
            period = None if clock_s is None else self._period
            self.rows.append(ClockRow(round(len(self.rows) * STEP_S, 1), period, clock_s))

    def _run_clock_to(self, logged_s):
        # The log records the displayed second, so the play can occur anywhere within it.
        offset_s = self._random.uniform(0, 0.9) * (1 if self._rounding is math.floor else -1)
        target_s = logged_s + offset_s * (60 < logged_s < 720)
        while self._clock_s - STEP_S > target_s:
            self._clock_s -= STEP_S
            self._append_rows([self._clock_s])
        self._clock_s = min(self._clock_s, target_s)
        self._append_rows([self._clock_s])

    def _hold_clock(self, seconds):
        self._append_rows([self._clock_s] * round(seconds / STEP_S))

    def _simulate_plays(self, group):
        is_dead_ball = False
        for logged_play in group:
            play_type = logged_play.play.kind
            if play_type == "free_throw":
                self._hold_clock(self._random.uniform(12, 20))
            elif is_dead_ball and play_type != "rebound":
                self._hold_clock(0 if "double" in (logged_play.play.action or "") else 8)
            elif is_dead_ball and logged_play.play.player:
                self._hold_clock(1.5)
            self.true_times_s[id(logged_play)] = self.rows[-1].time_s
            is_stoppage = play_type in ("foul", "turnover", "violation") and "goalt" not in (
                logged_play.play.action or ""
            )
            if is_stoppage and self._noisy:
                self._hold_clock(self._random.choice([1, 3]))
                replay = [self._clock_s + 6 - step * STEP_S / 2 for step in range(60)]
                self._append_rows([None] * 10 + replay + [None] * self._random.choice([5, 400]))
            is_dead_ball = (
                is_stoppage or play_type == "free_throw" or (is_dead_ball and not logged_play.play.player)
            )
        if is_dead_ball:
            self._hold_clock(1 if logged_play.play.made is False else self._random.uniform(3, 7))


def write_game_files(directory):
    """Write the synthetic log, its clock file, and a 1 fps video whose gray level encodes the time."""
    log = read_game_log(write_json_log(directory / "log.json", build_live_actions()))
    broadcast = SimulatedBroadcast(log)
    write_clock_file(directory / "clock.csv", broadcast.rows)
    seconds = range(math.ceil(broadcast.rows[-1].time_s))
    write_video(
        directory / "game.mp4", (np.full((16, 16, 3), second % 25 * 10, np.uint8) for second in seconds), 1
    )
    true_times_s = [broadcast.true_times_s[id(logged_play)] for logged_play in log.plays]
    return SimpleNamespace(
        video=directory / "game.mp4",
        log=directory / "log.json",
        clock=directory / "clock.csv",
        true_times_s=true_times_s,
    )


def build_log_from_plays(*plays):
    """Build a first-period log from (clock_s, play) or (clock_s, play, field overrides) tuples."""
    logged_plays = [
        replace(LoggedPlay((play_index,), 1, clock_s, None, play, 0, 0), **dict(*fields))
        for play_index, (clock_s, play, *fields) in enumerate(plays)
    ]
    return GameLog(None, None, None, tuple(logged_plays), Roster())


def build_clock_rows(*segments):
    """Build five unrounded clock rows per second from (seconds, first clock, last clock) segments."""
    clocks = [
        None
        if first_clock_s is None
        else round(first_clock_s + (last_clock_s - first_clock_s) * step / (5 * seconds), 1)
        for seconds, first_clock_s, last_clock_s in segments
        for step in range(5 * seconds)
    ]
    return [ClockRow(step / 5, 1, clock_s) for step, clock_s in enumerate(clocks)]
