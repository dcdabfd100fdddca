"""How far to trust a model: grades, intervals and the sample check."""
