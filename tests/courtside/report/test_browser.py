"""The report page in an offline browser."""

import shlex
import shutil

import pytest
from PIL import Image

from tests.utils.synthetic_match import FPS, simulate_rallies, write_shuttleset
from tests.utils.videos import write_numbered_video

playwright = pytest.importorskip("playwright.sync_api")
BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = [pytest.mark.slow, pytest.mark.skipif(BROWSER is None, reason="no Chromium on PATH")]

NAMES = ("</script><img src=x onerror=alert(1)>", "=O'<b>B</b> %{x} &lt; $a$")


def test_report_page_offline_filters_plays_and_exports(cli, tmp_path, monkeypatch):
    rallies = simulate_rallies(["0100", "0010"], points=3)
    labels = write_shuttleset(tmp_path / "labels", rallies, NAMES)
    frame_count = round((rallies[-1].shots[-1].time_s + 3) * FPS)
    video = write_numbered_video(tmp_path / "the final #1 50%?.mp4", frame_count)
    output_path = tmp_path / "pages" / "final.html"
    assert (
        cli(
            "report", labels, "--video", video, "--points", 3, "--out", output_path, "--csv", tmp_path / "csv"
        ).code
        == 0
    )

    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=BROWSER).new_context(offline=True).new_page()
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("dialog", lambda dialog: errors.append(dialog.message))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.goto(output_path.as_uri())

        def get_listed_rallies():
            return page.evaluate(
                "[...document.querySelectorAll('[data-rally]')].map(row => +row.dataset.rally)"
            )

        def wait_until(condition):
            for _ in range(300):
                if page.evaluate(
                    f"(() => {{ const v = document.querySelector('video'); return {condition} }})()"
                ):
                    return
                page.wait_for_timeout(100)
            pytest.fail(f"Timed out waiting for {condition}")

        def wait_until_playing(rally):
            start_s, end_s = rally.shots[0].time_s - 1.4, rally.shots[-1].time_s + 2
            wait_until(f"!v.paused && v.currentTime > {start_s} && v.currentTime < {end_s}")

        assert page.inner_text("h1") == f"{NAMES[0]} v {NAMES[1]}"
        playwright.expect(page.locator("#chart-shot_mix .legendtext").last).to_have_text(NAMES[1])
        assert page.locator("img").count() == 0

        page.select_option("[name=won_by]", NAMES[1])
        assert get_listed_rallies() == [2, 7]
        page.fill("[name=game]", "2")
        assert get_listed_rallies() == [7]
        monkeypatch.chdir(output_path.parent)
        assert "Rallies: 7." in cli(*shlex.split(page.text_content("#command"))[1:]).err

        page.click("[data-rally='7']")
        wait_until_playing(rallies[6])
        page.click("#reset")
        page.fill("[name=game]", "1")
        page.evaluate("document.querySelector('video').playbackRate = 4")
        page.click("#play-all")
        wait_until(f"v.paused && Math.abs(v.currentTime - {rallies[3].shots[-1].time_s + 4}) < 2")

        score_marker = page.locator("#chart-score_flow .point").last
        score_marker.scroll_into_view_if_needed()
        score_marker.click(force=True)
        playwright.expect(page.locator("#playing")).to_contain_text("Rally 7")
        assert len(get_listed_rallies()) == len(rallies)

        for extension in ("png", "csv"):
            for button in page.locator(f"[data-{extension}]").all():
                with page.expect_download() as download:
                    button.click()
                name = button.get_attribute(f"data-{extension}")
                assert download.value.suggested_filename == f"final-{name}.{extension}"
                if extension == "csv":
                    assert (
                        download.value.path().read_bytes() == (tmp_path / "csv" / f"{name}.csv").read_bytes()
                    )
                else:
                    with Image.open(download.value.path()) as image:
                        assert image.width >= 1400
                        assert len(image.getcolors(10**6)) > 100
                page.wait_for_timeout(150)  # Browsers throttle rapid downloads.
        assert errors == []

        moved_video = video.rename(tmp_path / "moved.mp4")
        page.reload()
        playwright.expect(page.locator("#no-video")).to_contain_text("has moved")
        page.set_input_files("#file", moved_video)
        page.click("[data-rally='3']")
        wait_until_playing(rallies[2])
        assert all(url.startswith(("file:", "blob:", "data:")) for url in requests)
