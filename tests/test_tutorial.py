"""Runs every command and script of docs/tutorial.md, in order."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from support.servers import require
from support.service import Api

TUTORIAL = Path(__file__).parents[1] / "docs" / "tutorial.md"
# Any failure, and any answer but a success, ends a block.
PRELUDE = """set -e
siren() { "$PYTHON" -m siren_service "$@"; }
curl() { command curl --silent --show-error --fail-with-body --noproxy localhost "$@"; }
"""


def test_the_tutorial_builds_a_home_page_that_beats_trending(tmp_path):
    require("curl")
    api, printed = Api(home=tmp_path / "tutorial"), ""
    environment = os.environ | {"PYTHON": sys.executable, "SIREN_HOME": str(tmp_path / "tutorial")}
    environment["SIREN_OPTIONS"] = "live.dimension=16 live.order_dimension=0 live.epochs=3"
    with ExitStack() as running:
        for language, block in re.findall(r"```(\w+)\n(.*?)```", TUTORIAL.read_text(), re.DOTALL):
            if block == "siren serve\n":
                running.enter_context(api)
                continue
            code = block.replace("localhost:8000", f"localhost:{api.port}")
            command = {"sh": ["bash", "-c", PRELUDE + code], "python": [sys.executable, "-c", code]}
            done = subprocess.run(
                command[language], cwd=tmp_path, env=environment, capture_output=True, text=True
            )
            assert done.returncode == 0, f"{block}\n{done.stdout}\n{done.stderr}"
            printed += done.stdout
        bought = api.client.get_item("44")["title"]
        assert f"Buy again \n    {bought}\nFor you" in printed
        assert f"Because you liked {bought}\n" in printed
        assert api.client.get_experiment("personal-home")["adopted"] == "personal"
        assert api.client.results(placement="home")["total"]["events"]["purchase"] > 100
