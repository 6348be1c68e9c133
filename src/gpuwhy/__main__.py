"""`python -m gpuwhy`."""

import sys

from gpuwhy.cli.main import start

sys.exit(start())
