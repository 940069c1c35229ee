"""Behavior that needs a separate process: start-up, signals and a memory limit."""

import os
import subprocess
import sys

import numpy as np
import psutil
import pytest
from PIL import Image

COMMAND = [sys.executable, "-m", "lotkit"]
ENVIRONMENT = os.environ | {"OPENBLAS_NUM_THREADS": "1", "TQDM_DISABLE": "1"}
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux signals and limits")


def test_usage_error_is_one_line_and_imports_no_library():
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "images", "x", "--size", "9999"]
    result = subprocess.run(command, capture_output=True, text=True)
    (message,) = [line for line in result.stderr.splitlines() if "import time" not in line]
    assert result.returncode == 2 and "8 to 2048" in message
    assert "numpy" not in result.stderr


@pytest.mark.parametrize("file_count, worker_count", [(149, 0), (150, 2)])
def test_workers_start_early_only_for_many_files(tmp_path, file_count, worker_count):
    for index in range(file_count):
        (tmp_path / f"{index}.png").touch()
    arguments = ["images", str(tmp_path), "--out=unused", "--jobs=2"]
    code = (
        "from multiprocessing import active_children\n"
        "from lotkit.cli import parse_arguments, start_workers\n"
        f"with start_workers(parse_arguments({arguments})): pass\n"
        "print(len(active_children()))"
    )
    assert int(subprocess.check_output([sys.executable, "-c", code])) == worker_count


@linux_only
def test_sigterm_stops_the_workers_and_writes_nothing(tmp_path, save_images):
    """The command handles SIGTERM as a KeyboardInterrupt, so this covers Ctrl-C too."""
    images = np.random.default_rng(0).random((20, 16, 16))
    directory = save_images(tmp_path / "in", [f"{k}.png" for k in range(20)], images)
    process = psutil.Popen(
        [*COMMAND, "images", directory, "--out", tmp_path / "out", "--size=256", "--jobs=2"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=ENVIRONMENT,
    )
    assert process.stdout.readline().startswith("Read 20 images")
    assert len(process.children()) >= 2
    process.terminate()
    # The workers inherit the pipes, so this times out if any of them survives.
    assert process.communicate(timeout=60)[1] == "lotkit: interrupted.\n"
    assert process.returncode == 130 and [*tmp_path.iterdir()] == [directory]


@linux_only
def test_set_that_exceeds_memory_fails_in_one_line(tmp_path):
    import resource

    for index in range(200):
        Image.new("1", (8, 8), 1).save(tmp_path / f"{index}.png")
    result = subprocess.run(
        [*COMMAND, "images", tmp_path, "--out", tmp_path / "out", "--size", "2048"],
        capture_output=True,
        text=True,
        env=ENVIRONMENT,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31)),
    )
    assert result.returncode == 1 and "out of memory" in result.stderr
    assert result.stderr.count("\n") == 1
