"""A machine in one small file that is safe to post, and safe to open."""
