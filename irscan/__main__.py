"""`python -m irscan`."""

import sys

from irscan.cli.main import main

sys.exit(main())
