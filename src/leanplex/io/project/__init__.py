"""Find and pair a project's files, and read them as samples."""
