"""Runs a command as if we weren't there, and explains it afterwards if the GPU failed.

The process that the shell knows only passes output and signals on (`posix`, `relay`, `signals`), and needs nothing
beyond the standard library. All reading and judging is done apart (`observer`), where a fault can't reach the job.
"""
