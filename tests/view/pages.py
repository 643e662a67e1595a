"""What the tests of the page share."""

from code4uie import Files


def listed(tab):
    tab.wait_for_selector("#documents[aria-busy=false]", state="attached")
    return tab.locator(".c4u-id").all_text_contents()


def marks(tab, selector="mark[style]"):
    return tab.locator(selector).evaluate_all(
        "marks => marks.map(mark => [mark.textContent, mark.lastChild.dataset?.label])"
    )


def rows(tab):
    return tab.locator("#documents li").all_text_contents()


def counts(tab):
    """By the heading in the side panel, and then by name."""
    lines = tab.locator("#types > *").evaluate_all(
        "lines => lines.map(line => [line.tagName, ...[...line.children].map(cell => cell.textContent)])"
    )
    found = {}
    for tag, name, *cells in lines:
        if tag == "H2":
            group = found[name] = {}
        else:
            group[name] = [int(cell.replace(",", "")) for cell in cells]
    return found


def choose_type(tab, name):
    tab.click(f"#types button:has(.name[title='{name}'])")
    return listed(tab)


def press(tab, keys):
    for key in keys.split():
        tab.keyboard.press(key)


def box_of(tab, words):
    """Where the first occurrence of the words is drawn, in the first card."""
    return tab.evaluate(
        """words => {
            const text = document.querySelector(".c4u-text"), start = text.textContent.indexOf(words);
            return rangesIn(text, [[start, start + words.length]])[0].getBoundingClientRect().toJSON();
        }""",
        words,
    )


def drag_over(tab, words):
    box = box_of(tab, words)
    tab.mouse.move(box["left"] + 1, box["top"] + 8)
    tab.mouse.down()
    tab.mouse.move(box["right"] - 1, box["top"] + 8)
    tab.mouse.up()


def saved(tab, folder):
    with tab.expect_download() as download:
        press(tab, "Control+s")
    download.value.save_as(path := folder / download.value.suggested_filename)
    return list(Files(path))
