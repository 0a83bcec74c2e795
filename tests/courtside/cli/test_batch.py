import pytest

from courtside.cli.batch import VideoJob, run_jobs


@pytest.mark.parametrize(
    ("change", "expected_names"),
    [(None, ["b"]), ("input edited during job", ["a", "b"]), ("output deleted", ["a", "b"])],
)
def test_run_jobs_rerun_skips_only_jobs_with_unchanged_files(tmp_path, change, expected_names):
    jobs = [
        VideoJob(tmp_path / name, [tmp_path / f"{name}.csv"], [tmp_path / f"{name}.srt"]) for name in "ab"
    ]
    for job in jobs:
        job.video.touch()
        job.input_paths[0].write_text("frame\n1\n")

    def run_until_second_job(job):
        if job is jobs[1]:
            raise KeyboardInterrupt
        job.output_paths[0].write_text("captions")
        if change == "input edited during job":
            job.input_paths[0].write_text("frame\n1\n50\n")

    with pytest.raises(KeyboardInterrupt):
        run_jobs(jobs, run_until_second_job, lambda: "settings")
    if change == "output deleted":
        jobs[0].output_paths[0].unlink()
    rerun_names = []
    run_jobs(jobs, lambda job: rerun_names.append(job.video.name), lambda: "settings")
    assert rerun_names == expected_names
