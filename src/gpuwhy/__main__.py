"""`python -m gpuwhy`."""

import sys

from gpuwhy.cli.main import main

sys.exit(main())
