import html

import pytest
from markdown_it import MarkdownIt

from lotcast.operations.tracking.markdown import escape


@pytest.mark.parametrize(
    "text", ["<b>x</b>", "[a](http://b)", "*a* _b_ `c`", "a|b\n# c", "R&amp;D \\", "größe_mm"]
)
def test_text_stays_text(text):
    rendered = MarkdownIt().renderInline(escape(text))
    assert "<" not in rendered and html.unescape(rendered) == text
