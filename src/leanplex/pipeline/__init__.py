"""What Nextflow's tasks run: the steps, cut where the pipeline scatters and gathers."""
