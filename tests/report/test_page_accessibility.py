"""The report page by keyboard, on a phone, and in both colour schemes."""

import re

import pytest
from page_controls import UPSAMPLE, choose, shown, tile
from playwright.sync_api import expect

# Each visible piece of text, with its colour and the nearest background behind it.
COLOURS = """() => [...document.querySelectorAll('body *')].flatMap((each) => {
    const text = [...each.childNodes].filter((n) => n.nodeType === 3).map((n) => n.data).join('');
    if (!each.checkVisibility() || each.closest('.pictures svg')) return [];
    if (!text.trim() && !each.matches('select, [placeholder]')) return [];
    let behind = each;
    const fill = () => getComputedStyle(behind).backgroundColor;
    while (fill() === 'rgba(0, 0, 0, 0)') behind = behind.parentElement;
    for (let up = each; up; up = up.parentElement) {
        const { opacity, backgroundImage } = getComputedStyle(up);
        if (opacity !== '1' || backgroundImage !== 'none') throw Error('not a plain colour');
    }
    const style = getComputedStyle(each, each.placeholder ? '::placeholder' : null);
    return [[text.trim(), each.closest('svg') ? style.fill : style.color, fill()]];
})"""


def test_the_keyboard_is_enough(show):
    page = show()
    tile(page, "conv2d[torch.coreml-static]").focus()
    for key in ("ArrowDown", "ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    assert "No compiler." in page.inner_text("dialog")
    page.keyboard.press("Escape")
    expect(tile(page, "erf[torch.tvm-dynamic]")).to_be_focused()
    expect(page).to_have_url(re.compile("#source=torch$"))
    page.keyboard.type("/relu")
    assert shown(page) == ["relu"]


def test_on_a_phone_the_detail_opens_in_view_and_nothing_scrolls_sideways(show):
    page = show(width=360)
    last = tile(page, UPSAMPLE)
    assert "static" in last.inner_text() and page.locator(".route").last.is_visible()
    last.click()
    before = page.evaluate("scrollY")
    for place in ("#detail-title", "#close", ".finding[open] > summary"):
        expect(page.locator(place)).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.querySelector('dialog').scrollWidth") <= 360
    page.go_back()
    expect(last).to_be_in_viewport()
    assert page.evaluate("scrollY") == before > 0
    for view in ("causes", "changes", "history", "about", "ops"):
        page.dispatch_event(f"[data-tab={view}]", "click")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def contrast(*colours):
    """WCAG 2's ratio, of two colours such as "rgb(1, 2, 3)"."""

    def luminance(colour):
        parts = [int(each) / 255 for each in re.fullmatch(r"rgb\((.+)\)", colour)[1].split(",")]
        red, green, blue = (
            c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in parts
        )
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue

    dark, light = sorted(map(luminance, colours))
    return (light + 0.05) / (dark + 0.05)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_meets_wcag_aa(show, scheme):
    assert contrast("rgb(119, 119, 119)", "rgb(255, 255, 255)") == pytest.approx(4.48, abs=0.01)
    page = show(scheme=scheme, link="#q=add, foo")
    page.evaluate("document.querySelectorAll('main details').forEach((each) => each.open = true)")
    found = page.evaluate(COLOURS)
    choose(page, q="")
    for step in (
        *("[name=show][value=wrong]", "[name=show][value=all]", f'.tile[data-cell="{UPSAMPLE}"]'),
        *("dialog .term", "dialog [data-cause]", "#close", '.tile[data-cell^="conv2d[torch.tvm"]'),
        *("#close", *(f"[data-tab={view}]" for view in ("causes", "changes", "history", "about"))),
    ):
        page.dispatch_event(step, "click")
        found += page.evaluate(COLOURS)
    assert len({(colour, behind) for _, colour, behind in found}) > 12
    assert {text for text, *colours in found if contrast(*colours) < 4.5} == set()
    edges = "e => [getComputedStyle(e).borderColor, getComputedStyle(e).backgroundColor]"
    assert contrast(*page.eval_on_selector("#search", edges)) >= 3
