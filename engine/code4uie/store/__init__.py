"""All that a job keeps on disk, and all the SQL."""
