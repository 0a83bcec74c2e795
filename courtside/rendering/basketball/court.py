"""Court geometry in meters from the center. A floor position is the complex number x + iy."""

import cmath

HALF_LENGTH_M = 14.33
HALF_WIDTH_M = 7.62
HOOP_X_M = 12.73
BOARD_X_M = 13.11
RIM_HEIGHT_M = 3.05
RIM_RADIUS_M = 0.25
ARC_M = 7.24
CORNER_THREE_M = 6.71
FREE_THROW_M = 4.19
BALL_RADIUS_M = 0.14

Point3d = tuple[float, float, float]


def get_polar_position(hoop: complex, distance_m: float, angle: float) -> complex:
    """Return the position `distance_m` from `hoop`: toward midcourt at `angle` 0, in a corner at ±π/2."""
    return hoop - hoop / abs(hoop) * cmath.rect(distance_m, angle)


def get_direction(start: complex, end: complex) -> complex:
    """Return the unit vector from `start` toward `end`."""
    return cmath.rect(1, cmath.phase(end - start))


def clamp_distance(position: complex, center: complex, max_distance_m: float) -> complex:
    """Return `position`, moved to within `max_distance_m` of `center`."""
    return center + get_direction(center, position) * min(abs(position - center), max(max_distance_m, 0))


def clamp_to_court(position: complex) -> complex:
    max_x_m, max_y_m = HALF_LENGTH_M - 0.3, HALF_WIDTH_M - 0.25
    return complex(min(max(position.real, -max_x_m), max_x_m), min(max(position.imag, -max_y_m), max_y_m))


def lift_position(position: complex, height_m: float) -> Point3d:
    return position.real, position.imag, height_m
