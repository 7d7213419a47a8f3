import sys

from nnexp.cli.main import main

sys.exit(main())
