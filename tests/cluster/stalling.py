import os
import time
from pathlib import Path

from harness import BaseModel


class Stalling(BaseModel):
    """Stalls after some replies until its job has been requeued, and leaves a file to say so."""

    def __init__(self, after):
        self.left = after

    def generate(self, instruction, images):
        if not self.left and not os.environ.get("SLURM_RESTART_COUNT"):
            Path(f"stalled-{os.getpid()}").touch()
            time.sleep(120)
        self.left -= 1
        return "Yes"
