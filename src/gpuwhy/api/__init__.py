"""One module per public function: gather facts, diagnose, attach fixes."""

import os

Path = str | os.PathLike[str]
