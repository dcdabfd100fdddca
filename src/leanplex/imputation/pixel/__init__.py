"""The imputers that see pixels."""
