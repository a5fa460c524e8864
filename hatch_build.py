"""Building swathe compiles the kernels of covering arrays for this processor."""

import os
import subprocess
import sys

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Precompile(BuildHookInterface):
    def initialize(self, version, build_data):
        search_path = os.pathsep.join(filter(None, [os.path.join(self.root, "src"), os.environ.get("PYTHONPATH")]))
        command = [sys.executable, "-m", "swathe.design.covering.precompile"]
        if subprocess.run(command, env=os.environ | {"PYTHONPATH": search_path}).returncode:
            self.app.display_warning("The kernels of covering arrays will be compiled at their first use instead.")
        build_data["artifacts"].append("src/swathe/kernels/precompiled/")
