"""Writers for minimal FineBadminton and ShuttleSet sources."""

import json


def write_finebadminton_source(directory, name="annotations_en.json", video="0040_002.mp4"):
    serve = {"hit_frame": 102, "hitter": "top", "player": "Ann", "hit_type": "serve"}
    serve |= {"subtype": ["high serve"], "comment": "top player serves", "ball_area": "mid front court"}
    lift = {"hit_frame": 110, "hitter": "bottom", "player": "Bo", "hit_type": "push shot"}
    lift |= {"subtype": ["flat lift"], "comment": "Bottom lifts past Top.", "ball_area": "left mid court"}
    lift |= {"player_actions": ["backhand", "turnaround"], "shot_characteristics": ["cross-court"]}
    lift |= {"strategies": ["defensive"], "get_point": ["lose the point"]}
    hits = [lift, serve, {"hit_frame": 112, "hit_type": "", "comment": ""}, serve | {"hit_frame": 7}]
    rally = {"video": video, "fps": 25.0, "start_frame": 100, "end_frame": 119, "hitting": hits}
    rally |= {"resolution": {"width": 1, "height": 1}, "playerList": [{"name": "Ann"}, {"name": "Bo"}]}
    directory.mkdir()
    (directory / name).write_text(json.dumps([rally]))
    return directory


SHUTTLESET_CSV = """\
rally,ball_round,time,frame_num,roundscore_A,roundscore_B,player,type,backhand,hit_area,hit_x,hit_y,\
landing_x,landing_y,getpoint_player,player_location_x,player_location_y,opponent_location_x,opponent_location_y
1,1,00:01:40,2510,0,1,B,發短球,1.0,,,,640.0,450.0,,512.0,360.0,768.0,540.0
1,2,00:01:41,2530,0,1,A,防守回挑,,7,640.0,450.0,320.0,288.0,,640.0,504.0,512.0,360.0
1,3,00:01:42,2560,0,1,B,點扣,,3,320.0,288.0,,,B,384.0,324.0,,
2,1,00:02:00,3010,1,1,B,未知球種,,,,,,,,,,,
2,2,00:02:00,3010,1,1,A,未知球種,,,,,,,A,,,,
"""


def write_shuttleset_source(directory, text=SHUTTLESET_CSV):
    (directory / "Ann_V._Bo Final").mkdir(parents=True)
    (directory / "Ann_V._Bo Final" / "set1.csv").write_text(text, encoding="utf-8")
    (directory / "match.csv").write_text("id,video,tournament,winner,loser\n1,Ann_V._Bo Final,Open,Ann,Bo\n")
    return directory
