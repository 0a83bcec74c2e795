"""Basketball data sources: NBA_Streaming's annotations (`nba_streaming`), or logs and videos (`nba_pbp`).

`play_by_play` reads a log, `clock` reads a video's game clock, and `alignment` synchronizes the two.
`conversion` writes a dataset, and `periods` loads it.
"""
