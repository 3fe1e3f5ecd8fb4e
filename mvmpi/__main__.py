"""`python -m mvmpi` is the `mvmpi` command."""

import sys

from mvmpi.cli import main

sys.exit(main())
