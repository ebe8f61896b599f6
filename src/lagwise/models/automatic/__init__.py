"""The automatic model: a local regression, a pooled residual regression and an error model."""
