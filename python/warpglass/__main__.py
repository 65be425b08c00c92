"""`python -m warpglass` is the command, for where the folder of scripts is not on PATH."""

import os
import sys

from . import executable

os.execv(executable(), ["warpglass", *sys.argv[1:]])
