import os
import subprocess
import sys
from pathlib import Path

import pytest

CALLEE = "from ricochet_env.jit.compiling import subroutine\n@subroutine\ndef inner():\n    return {}\n"
CALLER = """from ricochet_env.jit.compiling import kernel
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


def call(folder, before="", **environment):
    """The kernel's result, and whether the process said that it was compiling."""
    code = before + "\nfrom ricochet_sample.caller import outer; print(outer())"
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


# Numba probes a folder with a temporary file. Permissions would not stop root.
READ_ONLY = """
import errno, tempfile
def probe(*args, dir=None, real=tempfile.TemporaryFile, **more):
    if "scratch" not in str(dir):
        raise OSError(errno.EROFS, "read-only")
    return real(*args, dir=dir, **more)
tempfile.TemporaryFile = probe
"""


@pytest.mark.parametrize("place", ["package", "folder"])
def test_kernels_in_a_read_only_image_are_used(tmp_path, place):
    make_package(tmp_path, 3)
    image = {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")} if place == "folder" else {}
    assert call(tmp_path, **image) == (3, True)
    for home in "scratch", "image":
        homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path / home))
        assert call(tmp_path, READ_ONLY, **image, **homes) == (3, False)
    if place == "package":
        assert call(tmp_path, READ_ONLY, NUMBA_CACHE_DIR=str(tmp_path / "scratch")) == (3, False)


def test_generic_kernels_serve_another_processor(tmp_path):
    make_package(tmp_path, 3)
    elsewhere = """
from llvmlite import binding
features = binding.get_host_cpu_features()
features.popitem()
binding.get_host_cpu_name, binding.get_host_cpu_features = lambda: "other", lambda: features
"""
    assert call(tmp_path, NUMBA_CPU_NAME="generic") == (3, True)
    assert call(tmp_path, elsewhere, NUMBA_CPU_NAME="generic") == (3, False)


def spoil_the_middle(content):
    return content[: len(content) // 4] + bytes(200) + content[len(content) // 4 + 200 :]


def test_a_damaged_file_is_compiled_again_and_replaced(tmp_path):
    make_package(tmp_path, 4)
    call(tmp_path)
    for suffix, damage in [
        ("nbi", lambda content: b""),
        ("nbc", lambda content: content[: len(content) // 2]),
        ("nbc", spoil_the_middle),
    ]:
        (file,) = tmp_path.rglob(f"*.{suffix}")
        file.write_bytes(damage(file.read_bytes()))
        assert call(tmp_path) == (4, True)  # Had it not been replaced, the last call would compile too.
    assert call(tmp_path) == (4, False)


@pytest.mark.skipif(os.name != "posix", reason="limits the size of files")
def test_a_full_disk_only_costs_the_compiling(tmp_path):
    make_package(tmp_path, 5)
    assert call(tmp_path, "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))") == (5, True)
    assert not list(tmp_path.rglob("*.nb*"))


def test_other_processors_and_bounds_checking_have_their_own_files(tmp_path):
    make_package(tmp_path, 6)
    for environment in {}, {"NUMBA_CPU_NAME": "generic"}, {"NUMBA_BOUNDSCHECK": "1"}:
        assert call(tmp_path, **environment) == (6, True)
    assert len(list(tmp_path.rglob("*.nbi"))) == 3


def test_another_processors_code_is_not_run_even_from_the_right_file(tmp_path):
    make_package(tmp_path, 8)
    call(tmp_path)
    (own,) = tmp_path.rglob("*.nbc")
    call(tmp_path, NUMBA_CPU_NAME="generic")
    (foreign,) = set(tmp_path.rglob("*.nbc")) - {own}
    foreign.replace(own)
    assert call(tmp_path) == (8, True)


def test_the_public_cache_serves_when_private_names_move(tmp_path):
    make_package(tmp_path, 7)
    rename = """
from numba.core import caching
caching.Cache.moved = caching.Cache._load_overload
del caching.Cache._load_overload
caching.Cache.load_overload = lambda self, types, context: context.refresh() or self.moved(types, context)
"""
    assert [call(tmp_path, rename), call(tmp_path, rename)] == [(7, True), (7, False)]


def test_disabling_the_compiler_is_explained():
    code = """
from ricochet_env import Puzzle, solve
puzzle = Puzzle.from_dict(
    {"board": {"rows": 2, "cols": 2}, "robots": {"red": [0, 0]}, "goal": {"robot": "red", "cell": [0, 1]}}
)
print(puzzle.play("red:E").solved)
solve(puzzle)
"""
    variables = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run([sys.executable, "-c", code], env=variables, capture_output=True, text=True)
    assert done.stdout == "True\n"
    assert "CompilerOffError: NUMBA_DISABLE_JIT is set" in done.stderr


def test_one_command_compiles_every_kernel():
    code = """
import ricochet_env.jit.compiling as compiling
kernels, kernel = [], compiling.kernel
compiling.kernel = lambda function: kernels.append(kernel(function)) or kernels[-1]
from ricochet_env.cli import main
main(["compile"])
print(sum(bool(each.signatures) for each in kernels))
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    root = Path(__file__).parents[1]
    sources = [
        path.read_text("utf-8") for name in ("ricochet_env", "agents") for path in (root / name).rglob("*.py")
    ]
    assert int(done.stdout.split()[-1]) == sum(text.count("\n@kernel\n") for text in sources) > 30


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_sees_the_compiling_go_on(tmp_path):
    import termios

    make_package(tmp_path, 9)
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    code = "from ricochet_sample.caller import outer; outer()"
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "TQDM_MININTERVAL": "0"}
    subprocess.run([sys.executable, "-B", "-c", code], cwd=tmp_path, env=variables, stderr=theirs, check=True)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        assert b"ricochet_sample.caller: 2 functions so far" in terminal.read(4096)
