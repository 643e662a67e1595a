import sys

from code4uie.cli import main

sys.exit(main())
