"""The Python side of the page. It runs in the worker, beside the package."""
