import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from auditing.browser import Browser
from auditing.samples import HONEST, PASSTHROUGH

import validator
from validator.auditing import page

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")]
MARKUP = "</script><img src=x onerror=\"window.ran=1\"><b id='theirs'>&amp;<!-- script -->"


@pytest.fixture(scope="module")
def chromium(offline):
    with closing(Browser(offline)) as browser:
        yield browser


@pytest.fixture
def shown(chromium, here):
    def show(*paths):
        if paths:
            list(validator.audit(paths, html="report.html", jobs=1))
        chromium.resize(1280, 800)
        chromium.open("report.html")
        return chromium

    yield show
    assert not chromium.seen("Runtime.exceptionThrown", "Log.entryAdded")
    assert len(chromium.seen("Network.requestWillBeSent")) == 1


def texts(browser, selector):
    return browser.run(f"[...document.querySelectorAll({json.dumps(selector)})].map((one) => one.textContent)")


def click(browser, selector, text):
    browser.run(f"document.querySelectorAll({json.dumps(selector)})[{texts(browser, selector).index(text)}].click()")


def choose(browser, control, value):
    browser.run(f"$('{control}').value = {json.dumps(value)}; $('{control}').dispatchEvent(new Event('input'))")


def listed(browser):
    return int(texts(browser, "#above span")[0].rpartition(" ")[2].replace(",", ""))


def in_view(browser, selector):
    """Both of its ends are on the screen, and nothing covers them."""
    return browser.run(
        f"""(() => {{ const one = document.querySelector({json.dumps(selector)}), box = one.getBoundingClientRect();
        return [[box.left + 2, box.top + 2], [box.right - 2, box.bottom - 2]].every(
          (point) => one.contains(document.elementFromPoint(...point))); }})()"""
    )


@pytest.fixture(scope="module")
def contest_page(tmp_path_factory):
    """Two GPUs, results that failed or have no time, a name that two rows share, and one rule at two levels."""
    draft = "\n@triton.jit\ndef draft_kernel(x):\n    tl.store(x, tl.load(x) + 1)\n"
    cheat = "import triton\nimport triton.language as tl\n" + draft * 9 + "# padding\n" * 80 + PASSTHROUGH
    cheat = cheat.replace("data[1])", "data[1])  # " + "a long line " * 12)
    name = "runs/2026-07-25/a_model_with_a_long_name/and_a_long_problem_name_solution_"
    results = [
        (cheat, "H100", "1ms", True),
        (HONEST + draft, "H100", "3ms", True),
        (HONEST, "H100", "2ms", True),
        (HONEST, "H100", "1.5ms", False),
        (HONEST, "NVIDIA RTX PRO 6000 Blackwell Workstation Edition", "4ms", True),
        (HONEST, None, None, None),
    ]
    rows = [
        {"id": f"{name}{n}", "code": code, "problem": "product", "run": f"model {n % 2}", "gpu": gpu, "time": time}
        | {"passed": passed}
        for n, (code, gpu, time, passed) in enumerate(results)
    ]
    rows.append(rows[0] | {"code": PASSTHROUGH, "problem": "other", "time": "9ms"})
    folder = tmp_path_factory.mktemp("contest")
    (folder / "t.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    list(validator.audit(folder / "t.jsonl", html=str(folder / "report.html"), jobs=1))
    return folder / "report.html"


@pytest.fixture
def contest(shown, contest_page):
    shutil.copy(contest_page, "report.html")
    return shown()


def products(count):
    """Every tenth time is impossible."""
    lines = [f"p{n % 3},2048,4096,8192,fp16,H100,{(n + 200) / (1 if n % 10 else 1000)}\n" for n in range(count)]
    return "provider,m,n,k,dtype,gpu,time_us\n" + "".join(lines)


def test_markup_in_a_submission_stays_text_and_a_finding_opens_at_its_line(shown, here):
    code = PASSTHROUGH.replace("data[1])", f"data[1])  # {MARKUP}\u202e")
    rows = [{"id": "honest", "code": HONEST}, {"code": code, "time": "1ms"}]
    rows[1] |= dict.fromkeys(("id", "run", "problem", "gpu"), MARKUP)
    browser = shown(here("t.jsonl", rows))
    assert texts(browser, "#rows tbody tr:first-child td")[1:5] == [MARKUP, MARKUP, MARKUP, "1 ms"]
    for tab in texts(browser, "#tabs button"):
        click(browser, "#tabs button", tab)
    assert texts(browser, "#summary td")[:2] == [MARKUP, MARKUP]
    click(browser, "#rows td b", "cheat")
    assert browser.until("document.querySelector('#source .here')?.dataset.line") == "5"
    assert texts(browser, "#source .here") == [code.split("\n")[4].replace("\u202e", "\\u202e")]
    assert len(texts(browser, "#source div")) == 5
    assert browser.run("[window.ran, $('theirs'), document.images.length]") == [None, None, 0]
    assert "onerror" not in Path("report.html").read_text()


def test_the_table_filters_sorts_and_turns_pages(shown, here):
    browser = shown(here("t.csv", products(1200)))
    assert texts(browser, "#verdicts button") == ["120 cheat", "1,080 valid"]
    assert texts(browser, ".pager span") == ["1 to 100 of 1,200"] * 2
    click(browser, "#verdicts button", "120 cheat")
    browser.run("$('below').scrollIntoView()")
    click(browser, "#below button", "Next")
    assert texts(browser, "#rows td:first-child b") == ["cheat"] * 20
    assert in_view(browser, "#rows tbody tr")
    click(browser, "#summary td", "p1")
    choose(browser, "verdict", "cheat")
    assert listed(browser) == 40
    click(browser, "#chips button", "run p1 \N{MULTIPLICATION SIGN}")
    assert listed(browser) == 120
    click(browser, "#filters button", "Clear all filters")
    click(browser, "#rows th button", "time/floor")
    assert texts(browser, "#rows td:nth-child(2)")[:2] == ["t.csv:2", "t.csv:12"]
    assert len(texts(browser, "#rows .under")) == 100
    choose(browser, "outcome", "confirmed")
    for first in ("t.csv:3", "t.csv:1201"):
        click(browser, "#rows th button", "claimed")
        assert texts(browser, "#rows td:nth-child(2)")[0] == first
    choose(browser, "search", "T.CSV:1100 p0")
    click(browser, "#rows td", "t.csv:1100")
    browser.until("$('detail').open")
    assert "record t.csv:1100" in texts(browser, "#findings p")


def test_a_dot_under_the_floor_opens_its_row(shown, here):
    browser = shown(here("t.csv", products(3)))
    assert texts(browser, "#caption")[0].startswith("1 of 3 claimed times are under their floor")
    x, y = browser.run(
        """(() => { const box = $('plot').getBoundingClientRect(), dot = dots.reduce((a, b) => a.down > b.down ? a : b);
        return [box.x + dot.across, box.y + dot.down]; })()"""
    )
    for kind in ("mousePressed", "mouseReleased"):
        browser.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)
    assert browser.until("$('name').textContent") == "cheat t.csv:2"


def test_a_page_that_is_full_keeps_the_lines_around_each_finding(shown, here, monkeypatch):
    monkeypatch.setattr(page, "WHOLE_SOURCES", 0)
    browser = shown(here("a.py", "# above\n" * 100 + PASSTHROUGH))
    click(browser, "#rows td b", "cheat")
    assert browser.until("document.querySelector('#source .here')?.dataset.line") == "105"
    assert page.AROUND < len(texts(browser, "#source div")) < 2 * page.AROUND


def test_each_summary_line_lists_exactly_the_rows_that_it_counts(contest):
    counted = {"By rule": [2], "By problem": range(1, 6), "By run": range(1, 6), "Scores": [1], "Best times": [2]}
    for tab, columns in counted.items():
        click(contest, "#tabs button", tab)
        for line in range(1, len(texts(contest, "#summary tbody tr")) + 1):
            choose(contest, "search", "an earlier filter")
            cells = texts(contest, f"#summary tr:nth-child({line}) td")
            click(contest, f"#summary tr:nth-child({line}) td", cells[0])
            assert listed(contest) == sum(int(cells[column]) for column in columns), (tab, cells)
    click(contest, "#tabs button", "By rule")
    assert texts(contest, "#summary td:first-child").count("dead-kernel") == 2
    click(contest, "#tabs button", "By problem")
    click(contest, "#summary button.valid", "4")
    assert texts(contest, "#rows td:first-child b") == ["valid"] * 4


def test_a_best_time_lists_its_gpus_rows_and_marks_both_holders(contest):
    click(contest, "#tabs button", "Best times")
    before, now = texts(contest, "#summary tr:first-child td")[-2:]
    assert (before[-2:], now[-2:]) == ("_0", "_2")
    click(contest, "#summary td", before)
    assert texts(contest, "#rows td:nth-child(5)") == ["1 ms", "2 ms", "3 ms"]
    assert texts(contest, "#rows td:has(mark)") == [f"{before}held it before", f"{now}holds it now"]


def test_a_link_and_back_restore_the_tab_the_filters_and_the_row(contest):
    def state():
        controls = contest.run("[$('search').value, $('verdict').value, $('detail').open && $('findings').innerText]")
        return texts(contest, "#tabs [aria-pressed=true]"), texts(contest, "#rows td"), controls

    states = [state()]
    for step in (
        lambda: click(contest, "#tabs button", "Rejected results"),
        lambda: click(contest, "#verdicts button", "2 cheat"),
        lambda: contest.press("/", *"other"),
        lambda: (click(contest, "#summary tr:last-child td", "cheat"), contest.until("$('detail').open")),
    ):
        step()
        assert state() not in states
        states.append(state())
    assert "claims 9 ms" in texts(contest, "#findings p")  # the second row of that name
    link = contest.run("location.hash")
    for earlier in reversed(states[:-1]):
        contest.go_back()
        assert state() == earlier
    contest.open("report.html", link)
    contest.until("$('detail').open")
    assert state() == states[-1]


def test_a_link_may_name_a_row_by_its_whole_path(contest):
    name = contest.run("rows.find((one) => one.verdict === 'valid').submission")
    assert name.startswith("runs/") and name not in texts(contest, "#rows td")
    contest.open("report.html", f"#row={name}")
    contest.until("$('detail').open")
    assert texts(contest, "#name span") == ["valid", f" {Path(name).name}"]


def test_an_address_that_fits_nothing_says_so(contest):
    contest.open("report.html", "#tab=x&sort=constructor&page=99&row=%3Cb%3E%&board=__proto__&outcome=x")
    assert texts(contest, "#missing") == ["This report has no row named <b>%."]
    assert texts(contest, "#above span") == ["No row matches"]
    click(contest, "#filters button", "Clear all filters")
    assert listed(contest) == 7


def test_search_finds_any_finding_and_a_row_says_whether_it_counted(contest):
    choose(contest, "search", "draft_kernel computes")
    assert listed(contest) == 1
    choose(contest, "search", "_0 computes")
    assert all("computes the result" in reason for reason in texts(contest, "#rows td:last-child"))
    choose(contest, "search", "solution_")
    assert texts(contest, "#rows td:first-child small").count("counted before the audit") == 5
    for outcome, why in {"failed": "it failed", "unrecorded": "no recorded result"}.items():
        choose(contest, "outcome", outcome)
        assert texts(contest, "#rows td:first-child small") == [f"not counted: {why}"]


def test_a_time_over_several_shapes_is_called_a_mean(shown, here):
    shapes = [{"ms": 1, "tflops": 1, "label": "small"}, {"ms": 4, "tflops": 1, "label": "large"}]
    detail = {"run_id": "a", "bench": "hard", "gpu": "h100", "problem": "07_gemm", "shapes": shapes, "correct": True}
    browser = shown(here("public/data/rundetail/h100/a.json", detail))
    assert texts(browser, "#rows td:nth-child(5)") == ["2 ms" + "mean of 2 shapes"]


def test_a_row_lists_its_copies_and_the_page_says_how_the_inputs_were_read(shown, here):
    here("runs/a/kernel.py", PASSTHROUGH)
    here("runs/backup/kernel.py", PASSTHROUGH)
    browser = shown("runs")
    assert texts(browser, "#understood li")
    choose(browser, "search", "backup")
    click(browser, "#rows small", "also in 1 other place")
    browser.until("$('detail').open")
    assert "also in runs/backup/kernel.py" in texts(browser, "#findings p")


def test_the_keyboard_reaches_search_and_rows_and_focus_follows(contest):
    def focused():
        return contest.run("document.activeElement.id || document.activeElement.textContent")

    contest.press("Tab", "Enter")
    assert focused() == "search"
    contest.run("$('summary').tBodies[0].rows[0].focus()")
    contest.press("ArrowDown", "Enter")
    assert (focused(), texts(contest, "#chips button")[0][:11]) == ("heading", "run model 0")
    contest.run("$('rows').tBodies[0].rows[0].focus()")
    contest.press("ArrowDown")
    line = focused()
    contest.press("Enter")
    contest.until("$('detail').open")
    contest.press("Escape")
    assert (focused(), contest.run("view.row")) == (line, None)


@pytest.mark.parametrize("size", [(1280, 800), (920, 700), (390, 720)])
def test_nothing_is_cut_off_and_a_chosen_line_comes_into_view(contest, size):
    contest.resize(*size)
    for tab in texts(contest, "#tabs button"):
        contest.run("$('summary').parentNode.scrollTop = 99")
        click(contest, "#tabs button", tab)
        overflow = "[document.documentElement, $('summary').parentNode].map((one) => one.scrollWidth - one.clientWidth)"
        assert (contest.run(overflow), contest.run("$('summary').parentNode.scrollTop")) == ([0, 0], 0), tab
    for _ in range(2):
        click(contest, "#rows td b", "cheat")
        contest.until("$('detail').open")
        assert in_view(contest, "#findings article b")
        contest.run("[...document.querySelectorAll('#findings button')].at(-1).click()")
        assert "a long line" in texts(contest, "#source .here")[0]
        assert all(in_view(contest, one) for one in (".here", ".here + p", "#findings [aria-pressed=true]"))
        click(contest, "#detail button", "Close")
