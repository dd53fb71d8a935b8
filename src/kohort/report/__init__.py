"""Self-contained HTML reports: sections of text, tables and pictures, which any command can use."""

from kohort.report.page import write_page
from kohort.report.parts import Card, Facts, Grid, Picture, Section, Text
from kohort.report.preparation import preparation_section

__all__ = [
    "Card",
    "Facts",
    "Grid",
    "Picture",
    "Section",
    "Text",
    "preparation_section",
    "write_page",
]
