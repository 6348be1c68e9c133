"""Reads Markdown as GitHub would, with a real CommonMark parser, to see what is left outside code."""

import re

from markdown_it import MarkdownIt

_OUR_HTML = re.compile(r"<!-- gpuwhy -->|<details><summary>[\w ()]+</summary>|</details>")
_ACTED_ON = re.compile(r"@|#\d|GH-\d|://|www\.|:\w+:|[$<>|~\[]", re.IGNORECASE)


def parse(markdown):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)


def code_blocks(markdown, language):
    return [token.content for token in parse(markdown) if token.type == "fence" and token.info == language]


def live_parts(markdown):
    """Whatever would mention, link or be markup that we didn't write. Empty if the text is inert."""
    found = []
    for token in parse(markdown):
        if token.type == "html_block" and not _OUR_HTML.fullmatch(token.content.partition("\n")[0]):
            found.append(token.content)
        elif token.type in ("blockquote_open", "table_open", "hr", "code_block") or token.tag == "h1":
            found.append(token.type)
        for child in token.children or ():
            if child.type in ("link_open", "image", "html_inline", "s_open") or (
                child.type == "text" and _ACTED_ON.search(child.content)
            ):
                found.append(child.content or child.type)
    return found
