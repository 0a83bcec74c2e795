# Each shot type belongs to at most one category.
categories:
  attack: [smash, net_kill, press, drive, push]
  control: [net_shot, drop, clear, serve, flick_serve]
  defence: [block, lift]

# A step is a category or a shot type. Steps match one player's shots within a rally. If any step begins
# with "opponent", as in [net_shot, opponent lift, smash], they match both players' shots.
patterns:
  Sustained attack: [attack, attack]
  Set-up, then attack: [control, attack]
  Counter-attack: [defence, attack]
  Patient play: [control, control, control]
  Sustained defence: [defence, defence]

# The maximum number of shots that a pattern may span. If null, its steps must be consecutive.
window:

# The standard deviation of the Gaussian kernel, in seconds. If null, 1/20 of the match duration.
smoothing_s:
