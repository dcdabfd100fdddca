"""Folders and files that Leanplex writes."""
