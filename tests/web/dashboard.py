"""The dashboard in a real browser, against a real daemon. All checks share one of each."""

import json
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


def card(title: str, inner: str = "") -> str:
    return f'section[aria-label="{title}"] {inner}'


class Dashboard(unittest.TestCase):
    service: Service
    page: Browser
    marked_job: str
    cpu_job: Json

    @classmethod
    def setUpClass(cls) -> None:
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.service = service = Service(Path(folder.name))
        cls.addClassCleanup(service.close)
        cls.page = Browser(Path(folder.name, "profile"))
        cls.addClassCleanup(cls.page.close)
        for size in [*range(1, 24), 23]:
            service.answer(service.begin("many", size, {"A": [1]}), 1)
        cls.marked_job = service.begin(MARKUP, 1, GRID | {MARKUP: [MARKUP, "x" * 200]})
        service.answer(cls.marked_job, 18, MARKUP)
        request = {"source": SOURCE, "device": "cpu", "shape": {"N": 4096}, "budget": {"trials": 2}}
        cls.cpu_job = service.call("/v1/jobs?wait=120", request)
        for query in ["twice&device=cpu&shape=N=77"] * 3 + [f"{quote(MARKUP)}&shape=N=5"]:
            service.call(f"/v1/best?kernel={query}", expect=(404,))
        cls.page.send("Page.navigate", url=service.url)
        cls.page.type("dialog input", service.token)
        cls.page.press("Enter")
        cls.page.wait_for_text("Queue")
        cls.page.errors.clear()

    def setUp(self) -> None:
        self.refusal = 0  # a status that the check asks for, which Chromium logs as an error
        self.page.resize(1280)

    def tearDown(self) -> None:
        self.page.evaluate("0")
        errors, self.page.errors = self.page.errors, []
        self.assertEqual([e for e in errors if f"status of {self.refusal} " not in e], [])
        self.assertEqual([u for u in self.page.requests if not u.startswith(self.service.url)], [])

    def visit(self, place: str, text: str) -> None:
        self.page.evaluate("location.hash = '#/nowhere'")
        self.page.wait_for_text("No such page")
        self.page.evaluate(f"location.hash = {json.dumps('#/' + place)}")
        self.page.wait_for_text(text)

    def test_files_are_open_and_carry_a_policy(self) -> None:
        status, headers, _ = self.service.fetch("/", None, {})
        self.assertEqual(status, 200)
        self.assertIn("default-src 'none'", headers["Content-Security-Policy"])
        self.assertNotIn("unsafe", headers["Content-Security-Policy"])
        self.assertEqual(self.service.fetch("/", None, {"If-None-Match": headers["ETag"]})[0], 304)
        self.assertEqual(self.service.fetch("/web/absent.js", None, {})[0], 404)

    def test_token_is_asked_for_until_it_is_right(self) -> None:
        self.refusal = 401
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
        self.refusal = 422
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

    def test_empty_lists_and_errors_say_so(self) -> None:
        self.refusal = 404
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


if __name__ == "__main__":
    unittest.main()
