import pytest

from harness.cluster.profiles import fitting_job, profile_of_job, sbatch_flags

HOUR = 3600


@pytest.mark.parametrize(
    ("work", "longest", "job"),
    [
        (0, None, (1, "0:15:00")),
        (2 * HOUR, None, (1, "2:45:00")),
        (4 * HOUR, None, (2, "2:45:00")),
        (40 * HOUR, None, (14, "3:50:00")),
        (40 * HOUR, "3-0", (1, "50:15:00")),
        (40 * HOUR, "1-06:00:00", (2, "25:15:00")),
        (2 * HOUR, "62:30", (3, "1:02:00")),
    ],
)
def test_the_job_holds_the_work_and_a_quarter_more(work, longest, job):
    assert fitting_job(work, 60, longest) == job


@pytest.mark.parametrize(
    ("description", "flags"),
    [
        ("Account=(null) MinMemoryNode=48G TresPerNode=gres:gpu:1", "--mem=48G --gres=gpu:1"),
        ("MinMemoryNode=9G TresPerNode=gres/gpu:nvidia_a40:2", "--mem=9G --gres=gpu:nvidia_a40:2"),
        ("MinMemoryCPU=2G TresPerTask=cpu=6,gres/gpu=1", "--mem-per-cpu=2G --gres=none --gpus-per-task=1"),
        (
            "MinMemoryNode=0 MemPerTres=gres:gpu:2048 TresPerJob=gres/gpu:2080=1",
            "--mem-per-gpu=2048 --gres=none --gpus=2080:1",
        ),
        ("Partition=cpu MinMemoryNode=9G", "--partition=cpu --mem=9G --gres=none"),
    ],
)
def test_a_job_s_description_gives_the_flags_that_ask_for_the_same(description, flags):
    assert sbatch_flags(profile_of_job(description)) == flags.split()
