"""`action.yml` runs this."""

import os
import sys

from gpuwhy.workflows.action.step import main

sys.exit(main(os.environ))
