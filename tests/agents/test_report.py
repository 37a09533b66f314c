from browser import page  # noqa: F401

from ricochet_agents import evaluate
from ricochet_env import Board, Puzzle, deal_many

MARKUP = '</script></title><img src=x onerror="throw 1"> & "quoted"'


def test_the_page_shows_scores_plots_and_replays_and_keeps_markup_as_text(page, tmp_path):  # noqa: F811
    def stumbler(puzzle):
        yield puzzle.legal_moves()[0]
        raise RuntimeError(MARKUP)

    puzzles = [
        puzzle.replace(metadata={"id": MARKUP}) for puzzle in deal_many(12, 0, "barriers", split="val")
    ]
    result = evaluate({MARKUP: stumbler, "optimal": "optimal"}, puzzles)
    result.save_report(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())

    assert page.locator("img").count() == 0 and page.locator("script").count() == 2
    rows = page.locator("table").first.locator("tbody tr")
    assert rows.nth(0).locator("td").first.inner_text() == MARKUP
    assert rows.nth(1).locator("td").nth(1).inner_text() == "100.0 [73.5, 100.0]"
    assert page.locator("svg.plot").count() == 3
    assert page.locator("svg.plot").first.locator("g").count() == 2 * len(result["optimal"]["by_length"])

    index = result.worst(MARKUP)[0]
    failure = page.locator(".failure").first
    assert page.locator(".failure").count() == 3
    assert failure.locator("h4").inner_text() == f"Puzzle {index}: {MARKUP}"
    assert failure.locator(".error").inner_text() == f"RuntimeError: {MARKUP}"

    own, optimal = failure.locator(".replay").all()
    overview = own.locator(".picture").inner_html()
    own.locator("input").fill("2")
    assert own.locator("output").inner_text() == "not solved"
    assert own.locator(".picture").inner_html() != overview and own.locator(".picture > svg").is_visible()
    optimal.locator("input").fill("1")
    assert optimal.locator("output").inner_text() == f"move 1: {result.optima[index].moves[0]}"
    optimal.locator(".play").click()
    optimal.locator("output", has_text="solved").wait_for()
    assert optimal.locator(".play").inner_text() == "Play"


def test_a_report_needs_no_puzzle_with_an_optimum(tmp_path):
    unsolvable = Puzzle(Board.build(3, 3), {"red": (0, 0)}, ("red", (1, 1)))
    evaluate(["random", "optimal"], [unsolvable]).save_report(tmp_path / "report.html")
    assert "Unsolvable, and left out of the shares: 1" in (tmp_path / "report.html").read_text()


def test_a_replay_steps_by_buttons_and_marks_the_first_mistake(page, tmp_path):  # noqa: F811
    puzzle = Puzzle(Board.build(4, 4), {"red": (0, 0)}, ("red", (3, 3)))
    evaluate(lambda p: ["red:E", "red:W", "red:S", "red:E"], [puzzle]).save_report(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    own = page.locator(".replay").first
    assert own.locator(".mistake").inner_text() == "First mistake: move 2, red:W, throws away 2 moves."
    assert own.locator(".previous").is_disabled()

    def shown():
        labels = own.locator(".picture text[font-weight=bold]").all_text_contents()
        return own.locator("output").inner_text(), {label for label in labels if label.isdigit()}

    own.locator(".regrets .first").click()
    assert shown() == ("move 2: red:W", {"2"})
    own.locator(".next").click()
    assert shown() == ("move 3: red:S", {"3"})
    own.locator(".previous").click(click_count=2)
    assert shown() == ("move 1: red:E", {"1"})

    page.goto("about:blank")
    page.go_back()
    page.wait_for_timeout(200)  # A browser restores its forms after the page has loaded.
    assert (own.locator("input").input_value(), shown()[0]) in {("0", "all moves"), ("1", "move 1: red:E")}


def test_plots_mark_thin_evidence_and_show_nodes_only_after_a_search(page, tmp_path):  # noqa: F811
    def plots(**search):
        result = evaluate("heuristic", "classic", count=60, **search)
        result.save_report(tmp_path / "report.html")
        page.goto((tmp_path / "report.html").as_uri())
        return result["heuristic"], page.locator("svg.plot")

    scores, shown = plots()
    assert shown.count() == 3
    hollow = shown.first.locator("g path").evaluate_all(
        "all => all.map(p => p.getAttribute('fill') == '#fff')"
    )
    assert hollow == [group["solved"]["low"] is None for group in scores["by_length"]]
    assert any(hollow) and not all(hollow)

    scores, shown = plots(nodes=20)
    tips = shown.nth(3).locator("g title").all_text_contents()
    assert tips[-1].endswith(f"within 20 nodes: {100 * scores['optimal']['value']:.1f}") and len(tips) == 5


def test_a_narrow_window_keeps_the_slider_and_the_boxes_in_place(page, tmp_path):  # noqa: F811
    evaluate("random", "classic", count=3, max_moves=12).save_report(tmp_path / "report.html")
    page.set_viewport_size({"width": 360, "height": 800})
    page.goto((tmp_path / "report.html").as_uri())
    replay = page.locator(".replay").first
    box = replay.locator(".regrets li").nth(3)
    box.scroll_into_view_if_needed()
    before = box.bounding_box()
    box.click()
    assert box.bounding_box() == before and replay.locator("input").bounding_box()["width"] > 120
    assert "Scripts are off" not in page.inner_text("main")

    without_scripts = page.context.browser.new_page(java_script_enabled=False)
    without_scripts.goto((tmp_path / "report.html").as_uri())
    assert without_scripts.get_by_text("Scripts are off").is_visible()
