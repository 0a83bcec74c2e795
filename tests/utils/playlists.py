def build_hls_playlist(target):
    return f"#EXTM3U\n#EXT-X-TARGETDURATION:20\n#EXTINF:20,\n{target}\n#EXT-X-ENDLIST\n".encode()


def build_concat_playlist(target):
    return f"ffconcat version 1.0\nfile '{target}'\n".encode()
