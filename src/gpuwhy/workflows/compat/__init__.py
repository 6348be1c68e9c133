"""Would these parts work together? Turns named parts into facts, and has the usual rules judge them."""
