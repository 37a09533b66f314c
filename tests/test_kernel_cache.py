import os
import subprocess
import sys

CALLEE = "from ricochet_env.rules.jit import helper\n@helper\ndef inner():\n    return {}\n"
CALLER = """from ricochet_env.rules.jit import kernel
from ricochet_sample.callee import inner
@kernel
def outer():
    return inner()
"""


def make_package(folder, value):
    (folder / "ricochet_sample").mkdir(exist_ok=True)
    (folder / "ricochet_sample/callee.py").write_text(CALLEE.format(value))
    if not (folder / "ricochet_sample/caller.py").exists():
        (folder / "ricochet_sample/caller.py").write_text(CALLER)


def call(folder, **environment):
    """The kernel's result, and whether the process said that it was compiling."""
    code = "from ricochet_sample.caller import outer; print(outer())"
    variables = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | environment
    done = subprocess.run(
        [sys.executable, "-B", "-c", code],
        cwd=folder,
        env=variables,
        capture_output=True,
        text=True,
        check=True,
    )
    return int(done.stdout), "compiling" in done.stderr


def test_the_cache_is_used_and_notices_an_edit_to_a_callee(tmp_path):
    make_package(tmp_path, 1)
    assert [call(tmp_path), call(tmp_path)] == [(1, True), (1, False)]
    make_package(tmp_path, 2)
    assert call(tmp_path) == (2, True)


def test_kernels_work_where_nothing_can_be_written(tmp_path):
    make_package(tmp_path, 3)
    blocked = tmp_path / "ricochet_sample/__pycache__"
    blocked.touch()  # A file in the folder's place stops even root.
    homeless = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(blocked))
    assert call(tmp_path, **homeless) == (3, True)
    at_home = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path / "home"))
    assert [call(tmp_path, **at_home), call(tmp_path, **at_home)] == [(3, True), (3, False)]
