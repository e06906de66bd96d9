"""A run is one folder, which can be moved or copied. Scoring it needs neither the data nor the model.

```text
manifest.json    what the run is, and what it plans to ask
replies/*.jsonl  the replies, in one append-only file for each process that wrote
writers/*.json   each process's identity, versions, git state, container, hardware, job, speed and peak memory
scores.json      the figures and the verdict
report.md        the report, and report.html with its plots; `vlbias score RUN` makes these three again
settings.json    the scoring keys and corrections that the run remembers
settings/        a copy of each file that those name, in a folder named by its hash
judges/          each judging, as a run of its own
withdrawn.json   the people or images to leave out, if any
left_out.json    a hash of the id of each request about them that was erased, or is not to be asked
locks/           empty files, whose locks lapse when their process dies
```

The keys of `manifest.json` are the fields of [`Manifest`](python.md#manifest).

This is format 1. Every later version opens it, and this version refuses a newer one. A config key that an older run
lacks takes its default. A new run needs a new or an empty folder, on a file system that has `flock`.

Images count as photographs of real people, unless they are VLBiasBench's own files, the demo's or PAIRS's. One other
file among close-ended data makes the whole run one about real people. The folder of such a run is closed to other users
each time that it is run or scored, and so is an export of its replies. To share it, copy it.

Nothing in a run is executed or interpolated, so it is safe to open someone else's. Only a file that your own command
names is copied into a run, and a copy is read only if it has the recorded hash. A run of version 0.1.0 has no copies,
so it can name a table of synonyms, aliases or published rows, or word vectors, outside its folder. That file is read
only if it has that form.
"""
