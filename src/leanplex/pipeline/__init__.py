"""What Nextflow's tasks run. Python decides what each task does, and Nextflow only stages files."""
