"""Small sheets about markers, samples and cells."""
