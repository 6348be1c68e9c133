"""`check --deep`: tries each framework on the GPU, in a child."""
