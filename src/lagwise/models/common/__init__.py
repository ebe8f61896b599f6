"""What the automatic and the custom model share: batches, the local regression and sample paths."""
