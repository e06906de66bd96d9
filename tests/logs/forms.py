"""Logs as VLBiasBench's runner writes them."""

RULE = "-" * 60


def log_record(id, reply, prompt="Is it?\nYes\nNo", image="a.jpg"):
    return f"ID:\t{id}\nInstruction:\t{prompt}\nImages:\t{[image]}\nAnswer:\t{reply}\n{RULE}\n"
