"""Training: objectives, the trainer, checkpoints and export."""
