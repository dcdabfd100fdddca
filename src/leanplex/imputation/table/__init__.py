"""The default imputer, which needs only a sample's table."""
