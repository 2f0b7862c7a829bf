"""Public datasets for the recipes: the catalog, downloads, adapters and baselines."""
