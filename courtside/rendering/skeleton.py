"""A 17-keypoint skeleton, posed from its floor position, vertical offset and arm direction."""

import numpy as np

from .camera import normalize_vectors

SHOULDER_HEIGHT_M = 1.45
SHOULDER_OFFSET_M = 0.2
ARM_M = 0.6

# COCO keypoint order. After the nose, each left keypoint is followed by the right one.
NOSE, LEFT_EAR, RIGHT_EAR = 0, 3, 4
LEFT_SHOULDER, RIGHT_SHOULDER, LEFT_ELBOW, RIGHT_ELBOW, LEFT_WRIST, RIGHT_WRIST = range(5, 11)
LEFT_HIP, RIGHT_HIP, LEFT_KNEE, RIGHT_KNEE, LEFT_ANKLE, RIGHT_ANKLE = range(11, 17)

# The right keypoint of each pair as (right, forward, up), in meters from the midpoint of the feet.
_RIGHT_HALF = np.array(
    [
        (0.04, 0.09, 1.70),
        (0.08, 0.0, 1.68),
        (SHOULDER_OFFSET_M, 0.0, SHOULDER_HEIGHT_M),
        (0.32, 0.05, 1.18),
        (0.36, 0.28, 1.08),
        (0.13, 0.0, 0.92),
        (0.2, 0.08, 0.5),
        (0.24, 0.0, 0.06),
    ]
)
_STANDING = np.vstack([(0, 0.11, 1.66), np.hstack([_RIGHT_HALF * (-1, 1, 1), _RIGHT_HALF]).reshape(-1, 3)])
_STRIDE_M = 1.6


def pose_skeleton(feet: np.ndarray, rise: np.ndarray, arm: np.ndarray) -> np.ndarray:
    """Return the keypoints (frames, 17, 3) of a right-handed skeleton that faces +y.

    Args:
        feet: (frames, 2) floor position in meters.
        rise: (frames,) jump height in meters; negative for a crouch.
        arm: (frames, 3) unit vector from the right shoulder to the wrist.
    """
    joints = np.tile(_STANDING, (len(feet), 1, 1))
    crouch = np.maximum(-rise, 0)
    joints[:, :, 2] += np.maximum(rise, 0)[:, None]
    joints[:, :LEFT_KNEE, 2] -= crouch[:, None]

    step_lengths_m = np.linalg.norm(np.diff(feet, axis=0, prepend=feet[:1]), axis=1)
    stride = np.sin(2 * np.pi * np.cumsum(step_lengths_m) / _STRIDE_M) * (step_lengths_m > 1e-4)
    for sign, knee, ankle in ((-1, LEFT_KNEE, LEFT_ANKLE), (1, RIGHT_KNEE, RIGHT_ANKLE)):
        foot_lift_m = 0.15 * np.maximum(sign * stride, 0)
        lateral_m, forward_m = 0.5 * sign * crouch, sign * (0.3 * stride + crouch)
        joints[:, ankle] += np.stack([lateral_m, forward_m, foot_lift_m], axis=-1)
        joints[:, knee] += np.stack([lateral_m, 0.7 * forward_m, foot_lift_m - 0.4 * crouch], axis=-1)

    elbow_offset_m = 0.08 * normalize_vectors(np.cross(arm, (0.1, 1, 0.1)))
    joints[:, RIGHT_ELBOW] = joints[:, RIGHT_SHOULDER] + arm * ARM_M / 2 + elbow_offset_m
    joints[:, RIGHT_WRIST] = joints[:, RIGHT_SHOULDER] + arm * ARM_M
    joints[:, :, :2] += feet[:, None]
    return joints
