"""Read and work the report page."""

from urllib.parse import parse_qsl, urlsplit

UPSAMPLE = "upsample[torch.coreml-static]"
# The tiles and rows of the matrix, as text.
TILES = """() => Object.fromEntries([...document.querySelectorAll('a.tile')].map(
    (tile) => [tile.dataset.cell, tile.textContent.replace(/^\\w+ /, '').trim()]))"""


def tile(page, name):
    return page.locator(f'.tile[data-cell="{name}"]')


def shown(page):
    return page.locator(".name").all_inner_texts()


def address(page):
    return dict(parse_qsl(urlsplit(page.evaluate("location.href")).fragment))


def choose(page, **fields):
    """Work the controls, without the waits of a real click."""
    for name, value in fields.items():
        page.evaluate(
            """([name, value]) => {
                const radios = [...document.querySelectorAll(`input[name=${name}][type=radio]`)];
                const radio = radios.find((each) => each.value === value);
                if (radio) return radio.click();
                const field = document.querySelector(`[name=${name}]:not([type=radio])`);
                field.value = value;
                field.dispatchEvent(new Event('input', {bubbles: true}));
            }""",
            [name, value],
        )


def counts(page, group="#filters"):
    texts = page.locator(f"{group} label").all_inner_texts()
    return {name: int(count) for name, count in (t.strip().rsplit(" ", 1) for t in texts)}
