"""The dashboard in a real browser, against real daemons. The checks of a class share them."""

import json
import os
import re
import tempfile
import unittest
from pathlib import Path
from urllib.parse import quote

from browser import Browser, Json, element
from service import Service

MARKUP = '<img src=x onerror="alert(1)"><b>&amp;'
GRID = {"A": [1, 2, 3], "B": [1, 2, 3]}
SOURCE = """@autotune(W in [128, 256])
kernel twice(x: tensor<f32>[N], y: tensor<f32>[N], by: f32) {
  y[ctx.block.x * W :+ W] = by * x[ctx.block.x * W :+ W]
}"""
C_SOURCE = """//@kernel ones(y: tensor<f32>[8])
void ones(float *y) { for (int i = 0; i < 8; i++) y[i] = 1; }"""


def card(title: str, inner: str = "") -> str:
    return f'section[aria-label="{title}"] {inner}'


class Pages(unittest.TestCase):
    """After each check, the console has no error and no request has left the daemon."""

    folder: Path
    service: Service
    page: Browser

    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.page = Browser(cls.folder / "profile")
        cls.addClassCleanup(cls.page.close)

    @classmethod
    def start(cls, name: str, *flags: str) -> Service:
        service = Service(cls.folder / name, "--node-name", name, *flags)
        cls.addClassCleanup(service.close)
        return service

    @classmethod
    def sign_in(cls, token: str) -> None:
        cls.page.send("Page.navigate", url=cls.service.url)
        cls.page.wait_for_text("Overview")
        if cls.page.text("#forget:not([hidden])"):
            cls.page.focus("#forget")
            cls.page.press("Enter")
        cls.page.type("dialog input", token)
        cls.page.press("Enter")
        cls.page.wait_for_text("Queue")
        cls.page.wait(element("#project > *") + " !== null")
        cls.page.errors = [error for error in cls.page.errors if "status of 401 " not in error]

    def setUp(self) -> None:
        self.provoked: list[str] = []  # parts of the errors that the check asks for
        self.page.resize(1280)

    def tearDown(self) -> None:
        self.page.evaluate("0")
        errors, self.page.errors = self.page.errors, []
        self.assertEqual([e for e in errors if not any(p in e for p in self.provoked)], [])
        self.assertEqual([u for u in self.page.requests if not u.startswith(self.service.url)], [])

    def visit(self, place: str, text: str) -> None:
        self.page.evaluate("location.hash = '#/nowhere'")
        self.page.wait_for_text("No such page")
        self.page.evaluate(f"location.hash = {json.dumps('#/' + place)}")
        self.page.wait_for_text(text)

    def photograph(self, name: str) -> None:
        if folder := os.environ.get("TUNERD_SCREENSHOTS"):
            for look, width in (("light", 1280), ("dark", 1280), ("phone", 360)):
                self.page.prefer("dark" if look == "dark" else "light")
                self.page.resize(width, 1800)
                self.page.photograph(Path(folder, f"{name}-{look}.png"))


class OneNode(Pages):
    marked_job: str
    cpu_job: Json

    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        cls.service = service = cls.start("alone")
        for size in [*range(1, 24), 23]:
            service.answer(service.begin("many", size, {"A": [1]}), 1)
        cls.marked_job = service.begin(MARKUP, 1, GRID | {MARKUP: [MARKUP, "x" * 200]})
        service.answer(cls.marked_job, 18, MARKUP)
        request = {"source": SOURCE, "device": "cpu", "shape": {"N": 4096}, "budget": {"trials": 2}}
        cls.cpu_job = service.call("/v1/jobs?wait=120", request)
        for query in ["twice&device=cpu&shape=N=77"] * 3 + [f"{quote(MARKUP)}&shape=N=5"]:
            service.call(f"/v1/best?kernel={query}", expect=(404,))
        cls.sign_in(service.token)

    def test_token_is_asked_for_until_it_is_right(self) -> None:
        self.provoked = ["status of 401 "]
        self.visit("", "Queue")
        self.page.focus("#forget")
        self.page.press("Enter")
        self.page.type("dialog input", "wrong")
        self.page.press("Enter")
        self.page.wait_for_text("refused", "dialog")
        self.page.type("dialog input", self.service.token)
        self.page.press("Enter")
        self.page.wait_for_text("cuda:0")

    def test_a_job_is_queued_and_followed_live(self) -> None:
        job = self.service.begin("followed", 1, GRID)
        self.visit("", "Queue")
        self.assertIn("followed", self.page.text(card("Queue")))
        self.assertIn("emulated", self.page.text(card("Devices")))
        self.visit(f"jobs/{job}", "Waiting for the first trial")
        dots = card("Convergence", "g > circle")
        self.service.answer(job, 4, "too wide")
        self.page.wait_for_count(dots, 4)
        self.service.answer(job, 5, "too wide")
        self.page.wait_for_count(dots, 9)
        self.page.wait_for_count(".threads path", 8)
        self.page.wait_for_text("too wide", card("Trials that did not work"))
        cells = self.page.text(".heat tbody").split()
        self.assertEqual(
            cells[:8], ["3", "3.00×", "6.00×", "failed", "2", "2.00×", "4.00×", "6.00×"]
        )

    def test_results_page_and_filter_and_have_a_history(self) -> None:
        self.visit("results?kernel=many", "1–20")
        self.assertIn("N=23", self.page.text("tbody tr"))
        self.page.focus(".pager button:last-child")
        self.page.press("Enter")
        self.page.wait_for_text("21–23")
        self.assertEqual(self.page.text(":focus"), "Next")
        self.page.type("[name=shape]", "N=23")
        self.page.press("Enter")
        self.page.wait_for_count("tbody tr", 1)
        self.page.focus("tbody a")
        self.page.press("Enter")
        self.page.wait_for_count(card("History", "circle.record"), 2)
        self.page.wait_for_count(card("History", "tbody tr"), 2)

    def test_a_measured_job_has_a_roofline(self) -> None:
        self.visit(f"jobs/{self.cpu_job['id']}", "Winner")
        self.page.wait(f"{element(card('Roofline'))}.textContent.includes('% of the limit')")

    def test_a_miss_fills_the_form(self) -> None:
        self.visit("misses", "N=77")
        self.assertIn("twice", self.page.text("tbody tr"))
        self.page.focus("tbody a")
        self.page.press("Enter")
        self.page.wait(element('[name="shape.N"]') + ".value === '77'")

    def test_form_reports_errors_and_an_emulated_job_shows_no_speed(self) -> None:
        self.provoked = ["status of 422 "]
        self.visit("submit", "Request")
        self.page.type("[name=source]", SOURCE.replace("by * x", "by * z"))
        self.page.wait_for_text("3:34", ".diagnostics")
        self.page.focus(".diagnostics button")
        self.page.press("Enter")
        self.assertEqual(self.page.evaluate("getSelection().toString()"), "z")
        self.page.type("[name=source]", SOURCE)
        self.page.type('[name="shape.N"]', "512")
        self.page.type('[name="args.by"]', "2.5")
        self.page.type('[name="budget.trials"]', "2")
        self.page.press("Enter")
        self.page.wait_for_text("Winner")
        job = self.service.call("/v1/jobs?limit=1")["items"][0]
        self.assertEqual((job["shape"], job["request"]["args"]), ({"N": 512}, {"by": 2.5}))
        for place in (f"jobs/{job['id']}", f"results/{job['result']['revision']}"):
            self.visit(place, "An emulated device has no speed")
            shown = self.page.evaluate(f"{element('main')}.textContent")
            self.assertNotRegex(shown, r"\d (ms|µs|ns|GB/s|.FLOP/s)(?!Trial|Conv)")

    def test_keyboard_reaches_pages_and_points(self) -> None:
        self.visit("", "Queue")
        self.page.focus("#skip")
        self.page.press("Tab", "Tab", "Tab", "Enter")
        self.page.wait_for_text("Jobs", "h1:focus")
        self.visit(f"jobs/{self.marked_job}", "Winner")
        self.page.wait_for_count(".threads path", 16)
        self.page.focus(card("Convergence", ".plot"))
        self.page.press("Home", "ArrowRight")
        self.assertIn("Trial 2:", self.page.text(":focus .tip"))

    def test_markup_stays_text_and_every_page_fits_a_phone(self) -> None:
        self.page.resize(360)
        job = self.service.call(f"/v1/jobs/{self.marked_job}")
        places = ["jobs", f"jobs/{job['id']}", "results", f"results/{job['result']['revision']}"]
        pages = {place: MARKUP for place in [*places, "misses"]}
        for place, text in (pages | {"": "Queue", "submit": "Request"}).items():
            with self.subTest(place):
                self.visit(place, text)
                self.page.wait_for_count("main :is(img, b)", 0)
                overflow = "(e => e.scrollWidth - e.clientWidth)(document.documentElement)"
                self.assertEqual(self.page.evaluate(overflow), 0)
                self.photograph(re.sub("s/.*", "", place) or "overview")

    def test_trials_are_narrowed_by_dragging_and_by_keyboard(self) -> None:
        self.visit(f"jobs/{self.marked_job}", "16 of 16 timed trials")
        self.page.drag(card("Parallel coordinates", ".overlay"), 0.7, 0.99)
        self.page.wait_for_count(".threads path:not(.dim)", 8)
        self.page.focus(card("Parallel coordinates", "label + label select"))
        self.page.press("End")
        self.page.wait_for_text("2 of 16 timed trials")

    def test_the_chosen_kernel_of_a_source_outlasts_an_edit(self) -> None:
        self.visit("submit", "Request")
        source = "\n".join(SOURCE.replace("twice", name) for name in ("one", "two", "three"))
        self.page.type("[name=source]", source)
        self.page.wait_for_text("one has 2 configurations")
        self.page.focus("[name=name]")
        self.page.press("ArrowDown")
        self.page.type("[name=source]", source.replace("256", "512"))
        self.page.wait_for_text("two has 3 configurations")

    def test_a_c_source_is_tuned(self) -> None:
        self.visit("submit?request=" + quote('{"device": "cpu"}'), "Request")
        self.page.focus("[name=language]")
        self.page.press("ArrowDown")
        self.page.type("[name=source]", C_SOURCE)
        self.page.wait_for_text("ones has 1 configuration")
        self.page.focus("form .primary")
        self.page.press("Enter")
        self.page.wait_for_text("Winner")
        self.assertEqual(self.service.call("/v1/jobs?limit=1")["items"][0]["language"], "c")

    def test_an_admin_switches_projects_and_a_reader_only_looks(self) -> None:
        self.provoked = ["status of 403 "]
        self.service.project = "vision"
        job = self.service.begin("theirs", 1, GRID)
        wish = {"name": MARKUP, "role": "read"}
        reader = self.service.call("/v1/tokens", wish, expect=(201,))["token"]
        self.service.project = ""

        def cancel() -> None:
            self.visit(f"jobs/{job}", "Cancel job")
            self.page.evaluate("window.confirm = () => true")
            self.page.focus(".actions button")
            self.page.press("Enter")

        self.sign_in(reader)
        self.assertEqual(self.page.text("#project"), "vision")
        self.assertNotIn("many", self.page.text("main"))
        cancel()
        self.page.wait_for_text("role tune", "[role=alert]")

        self.sign_in(self.service.token)
        self.assertNotIn("theirs", self.page.text("main"))
        self.page.focus("#project select")
        self.page.press("ArrowDown")
        self.page.wait_for_text("theirs")
        cancel()
        self.page.wait_for_text("cancelled", ".about")
        self.page.focus("#project select")
        self.page.press("ArrowUp")
        self.page.wait_for_text("Jobs", "h1")

    def test_empty_lists_and_errors_say_so(self) -> None:
        self.provoked = ["status of 404 "]
        self.visit("jobs?state=cancelled", "No job is cancelled")
        self.visit("results/999999", "There is no such result")
        self.visit("jobs/0123456789abcdef", "Try again")
        self.assertIn("0123456789abcdef", self.page.text("[role=alert]"))

    def test_theme_follows_the_system(self) -> None:
        reds = []
        for scheme in ("dark", "light"):
            self.page.prefer(scheme)
            colour = self.page.evaluate("getComputedStyle(document.body).backgroundColor")
            reds.append(int(colour.removeprefix("rgb(").split(",")[0]))
        self.assertTrue(reds[0] < 50 < 200 < reds[1], reds)


class Cluster(Pages):
    """The pages come from a node that has no devices."""

    flags: tuple[str, ...]

    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        cls.flags = ("--store", os.environ["TUNERD_TEST_POSTGRES"] + "postgres", "--lease", "5")
        cls.service = cls.start("front", "--devices", "none", *cls.flags)
        cls.sign_in(cls.service.token)

    def test_every_node_shows_as_it_works_and_is_lost(self) -> None:
        workers = [self.start(name, *self.flags) for name in ("east", "west")]
        self.visit("", "Nodes")
        self.page.wait_for_count(".devices li", 4)
        self.page.wait_for_count(card("Nodes", "tbody tr"), 3)

        self.visit("submit", "Request")
        self.page.type("[name=source]", SOURCE)
        self.page.type('[name="shape.N"]', "512")
        self.page.type('[name="budget.trials"]', "1")
        self.page.focus("[name=device]")
        self.page.press("End")
        self.page.focus("form .primary")
        self.page.press("Enter")
        self.page.wait_for_text("Jobs", "h1")
        self.page.wait_for_count("tbody tr:nth-child(-n+2) .badge.good", 2)
        self.page.focus("tbody a")
        self.page.press("Enter")
        self.page.wait_for_text("Winner")
        self.assertRegex(self.page.text(".about"), "on .*@(east|west)")

        workers[0].process.kill()
        workers[0].process.wait()
        for device in ("cpu@west", "cuda:0@west"):
            self.service.call(f"/v1/devices/{device}/drain", {})
        self.visit("", "Nodes")
        self.page.wait_for_text("lost", card("Nodes"))
        job = self.service.call("/v1/jobs", {"kernel": "twice", "shape": {"N": 9}})
        self.page.wait_for_text(job["reason"], card("Queue"))
        self.page.wait_for_count(".devices .badge.bad", 2)
        self.photograph("cluster")

    def test_a_job_is_followed_across_a_restart(self) -> None:
        self.provoked = ["net::ERR_", "status of 503 "]
        job = self.service.begin("lasting", 1, GRID)
        self.service.answer(job, 2)
        self.visit(f"jobs/{job}", "2 of 2 timed trials")
        self.service.close()
        self.page.wait_for_text("Reconnecting")
        address = f"127.0.0.1:{self.service.port}"
        again = self.start("front", "--devices", "none", "--listen", address, *self.flags)
        again.answer(job, 7, "too wide")
        self.page.wait_for_text("8 of 8 timed trials")
        self.assertNotIn("Reconnecting", self.page.text("main"))


if __name__ == "__main__":
    unittest.main()
