"""HTML and checkboxes, rewritten as plain text of the same length, so that offsets stay those of the note."""

import html
import re

_SILENT = "\u200b"
"""The tokeniser passes over it, even inside a word."""

_BLOCKS = (
    "p div h1 h2 h3 h4 h5 h6 ul ol dl table section article header footer blockquote pre hr body html title"
)
_LINES = "br tr dt dd tbody thead tfoot caption"
_INLINE = (
    "a b i u em strong span font sub sup small mark code label img input head meta link col colgroup form o:p"
)
_NAMES = "|".join(f"{_BLOCKS} {_LINES} {_INLINE} li td th".split())
_TAG = rf"</?(?:{_NAMES})(?:\s[^<>]*+)?/?>"
_HIDDEN = r"<!--.*?(?:-->|\Z)|<(?:style|script)\b.*?(?:</(?:style|script)>|\Z)|<[!?](?:doctype|xml)[^<>]*+>"
_TAGS = re.compile(rf"(?:{_HIDDEN}|{_TAG})(?:\s*+(?:{_HIDDEN}|{_TAG}))*+", re.IGNORECASE | re.DOTALL)
_OPENED = re.compile(r"<(/?\w+)")
_ENTITY = re.compile(r"&(?:[a-zA-Z]{2,8}|#\d{1,7}|#[xX][\da-fA-F]{1,6});")

_EMPTY, _TICKED = "☐", "☑"
_BOX = re.compile(r"\[[ _]{0,3}\]|\( {1,3}\)|[☐❏❑]|(\[ ?[xX✓✔✗✘√] ?\]|\([xX]\)|[☑☒⊠])")
_OPTION = r"(?:yes|no|y|n|unknown|unsure|n/a|present|absent|positive|negative)\b"
_CHOICE = re.compile(
    rf"(?:[☐☑][ \t\u200b]*+{_OPTION}[ \t/,]*+){{2,4}}|(?:\b{_OPTION}[ \t]*+[☐☑][ \t/,\u200b]*+){{2,4}}",
    re.IGNORECASE,
)
_ANSWERS = str.maketrans(_EMPTY + _TICKED, "✗✓")


def plain(text: str) -> str:
    if "<" in text:
        text = _TAGS.sub(_layout, text)
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]).ljust(len(entity[0]), _SILENT), text)
    if ("[" in text or "( " in text or "(x)" in text or "(X)" in text or not text.isascii()) and _BOX.search(
        text
    ):
        text = _BOX.sub(lambda box: (_TICKED if box[1] else _EMPTY).ljust(len(box[0])), text)
        text = "".join(map(_read_boxes, text.splitlines(keepends=True)))
    return text


def _layout(tags: re.Match[str]) -> str:
    """What a run of tags does to the text: a paragraph, a line, a bullet, a cell, a box or nothing."""
    run = tags[0].lower()
    opened = _OPENED.findall(run)
    names = {name.lstrip("/") for name in opened}
    if "li" in opened:
        shown = "\n- "
    elif not names.isdisjoint(_BLOCKS.split()) or opened.count("br") > 1:
        shown = "\n\n"
    elif not names.isdisjoint(_LINES.split()) or "li" in names:
        shown = "\n"
    elif "td" in opened or "th" in opened:
        shown = ": "
    else:
        gaps = "".join(re.findall(r">(\s+)<", run))
        shown = "\n" if "\n" in gaps else gaps[:1]
    if "input" in opened and ("checkbox" in run or "radio" in run):
        shown += _TICKED if "checked" in run else _EMPTY
    return shown.ljust(len(run), _SILENT)


def _read_boxes(line: str) -> str:
    """A box that follows its label is an answer to it."""
    line = _CHOICE.sub(_chosen, line)
    words = line.strip(" \t\r\n.-*•" + _SILENT)
    follows = words.endswith((_EMPTY, _TICKED)) and not words.startswith((_EMPTY, _TICKED))
    return line.translate(_ANSWERS) if follows else line


def _chosen(choice: re.Match[str]) -> str:
    """`☐ Yes ☑ No` says `No`. Before its label, as after it, it is one box."""
    boxes_lead = choice[0][0] in _EMPTY + _TICKED
    answers = re.findall(
        rf"☑\W*?({_OPTION})" if boxes_lead else rf"({_OPTION})\W*?☑", choice[0], re.IGNORECASE
    )
    answer = answers[0].lower() if len(answers) == 1 else "no" if not answers else "unsure"
    if answer in ("yes", "y", "present", "positive"):
        answer = _TICKED
    elif answer not in ("unknown", "unsure"):
        answer = _EMPTY
    return answer.ljust(len(choice[0]))[: len(choice[0])]
