"""The fictional league. Each team's and player's appearance is derived deterministically from the name."""

import colorsys
import zlib
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from modeling_nbastream.text.roster import RosterEntry

RgbColor = tuple[int, int, int]

# The surnames are tree names, so that they are obviously fictional. Each team's players are listed in
# descending order of usage rate.
_SURNAMES = {
    "BAY": "Alder Birch Cedar Dogwood Elm Fir Ginkgo Hazel",
    "COV": "Juniper Larch Maple Nutmeg Oak Pine Quince Rowan",
    "FEN": "Spruce Teak Walnut Yew Aspen Beech Cypress Ebony",
    "GLN": "Hemlock Ironwood Jacaranda Laurel Magnolia Olive Poplar Redwood",
    "MOR": "Sequoia Tamarind Willow Acacia Baobab Chestnut Eucalyptus Hickory",
    "RDG": "Linden Mahogany Myrtle Pecan Sycamore Banyan Catalpa Hornbeam",
}
LEAGUE = {
    team: tuple(
        RosterEntry(f"{'ABCDEJKM'[index]}. {name}", team, person_id=str(9000 + 10 * team_index + index))
        for index, name in enumerate(names.split())
    )
    for team_index, (team, names) in enumerate(_SURNAMES.items())
}
_SKIN_COLORS = ((245, 205, 170), (224, 172, 130), (190, 135, 95), (145, 95, 62), (105, 68, 45), (74, 48, 34))
_HAIR_COLORS = ((20, 16, 14), (20, 16, 14), (70, 42, 22), (150, 75, 30), (215, 180, 100))
_GEAR_COLORS = ((245, 245, 245), (18, 18, 18), (215, 40, 40), (40, 110, 230), (250, 215, 40), (50, 200, 120))


@dataclass(frozen=True)
class PlayerAppearance:
    """A player's appearance. `size` and `build` scale the standard skeleton; `hair_m` is hair thickness."""

    number: str
    size: float
    build: float
    skin: RgbColor
    hair: RgbColor
    hair_m: float
    headband: RgbColor | None
    sleeves: tuple[RgbColor | None, RgbColor | None]
    tights: RgbColor | None
    shoes: RgbColor


@dataclass(frozen=True)
class TeamUniform:
    shirt: RgbColor
    shorts: RgbColor
    trim: RgbColor


REFEREE_UNIFORM = TeamUniform((150, 152, 156), (22, 22, 26), (22, 22, 26))


@lru_cache(maxsize=1024)
def get_appearance(name: str, number: str | None = None) -> PlayerAppearance:
    rng = np.random.default_rng(zlib.crc32(name.encode()))

    def sample_color(colors: tuple[RgbColor, ...]) -> RgbColor:
        return colors[rng.integers(len(colors))]

    def sample_optional_color(
        probability: float, colors: tuple[RgbColor, ...] = _GEAR_COLORS
    ) -> RgbColor | None:
        return sample_color(colors) if rng.random() < probability else None

    default_number = str(rng.integers(100))
    return PlayerAppearance(
        number=default_number if number is None else number,
        size=rng.uniform(1.0, 1.2),
        build=rng.uniform(0.9, 1.2),
        skin=sample_color(_SKIN_COLORS),
        hair=sample_color(_HAIR_COLORS),
        hair_m=rng.choice((0.0, 0.02, 0.03, 0.07)),
        headband=sample_optional_color(0.35),
        sleeves=(sample_optional_color(0.3), sample_optional_color(0.35)),
        tights=sample_optional_color(0.4, _GEAR_COLORS[:2]),
        shoes=sample_color(_GEAR_COLORS),
    )


def convert_hsv_to_rgb(hue: float, saturation: float, value: float) -> RgbColor:
    red, green, blue = (round(255 * channel) for channel in colorsys.hsv_to_rgb(hue, saturation, value))
    return red, green, blue


def get_team_color(team: str, brightness: float = 0.62) -> RgbColor:
    hue = (
        list(LEAGUE).index(team) / len(LEAGUE) + 0.97 if team in LEAGUE else zlib.crc32(team.encode()) / 2**32
    )
    return convert_hsv_to_rgb(hue % 1, 0.85, brightness)


def get_uniform(team: str, *, light: bool) -> TeamUniform:
    if light:
        return TeamUniform((243, 241, 236), (232, 230, 225), get_team_color(team, 0.45))
    return TeamUniform(get_team_color(team), get_team_color(team, 0.52), (250, 250, 250))
