"""The steps that users run, each on tables in memory and from files to files."""
