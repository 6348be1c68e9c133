"""One module per public function: gather facts, diagnose, attach fixes."""
