"""Whether a task must run, and why. `plan` and `run` both ask here, so they agree."""
