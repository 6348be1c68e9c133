"""A machine to a `Machine`: all the I/O of `check`. `inspect.inspect` is the way in."""
