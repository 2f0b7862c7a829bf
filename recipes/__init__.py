"""A TOML file for each recipe."""
