"""One module per task. Each defines `TASK`, an instance of `base.Task`."""
