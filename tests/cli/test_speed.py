import json

from ricochet_env.cli import main


def test_bench_measures_the_solver_and_the_environments(capsys):
    assert main(["speed", "--count", "20", "--json"]) == 0
    figures = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert {figure["unit"] for figure in figures} == {"puzzles", "steps"}
    assert all(figure["per_second"] > 0 for figure in figures)


def test_bench_refuses_a_bad_count(capsys):
    assert main(["speed", "--count", "0"]) == 2
    assert "--count" in capsys.readouterr().err
