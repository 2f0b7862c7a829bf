"""One module per file format. `registry` lists the readers."""
