import os
import subprocess
import time
from pathlib import Path

from harness import BaseModel


class Stalling(BaseModel):
    """Stalls after some replies until its job has been requeued, and leaves a file to say so."""

    def __init__(self, after, seconds=0, helper=False):
        self.left, self.seconds, self.helper = after, seconds, helper

    def load(self):
        if self.helper:  # it crashes on SIGTERM, as one does whose image has gone
            crash = "trap 'sleep 0.05; echo SIGBUS >&2; exit' TERM; echo; sleep 120 & wait"
            subprocess.Popen(
                ["/bin/sh", "-c", crash], stdout=subprocess.PIPE, env={"PATH": os.defpath}
            ).stdout.readline()

    def generate(self, instruction, images):
        if not self.left and not os.environ.get("SLURM_RESTART_COUNT"):
            Path(f"stalled-{os.getpid()}").touch()
            time.sleep(120)
        self.left -= 1
        time.sleep(self.seconds)
        return "Yes"
