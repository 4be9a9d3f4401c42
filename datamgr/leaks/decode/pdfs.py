"""The text of a PDF's pages and comments, and the files attached to it."""

import ctypes
import io
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pypdfium2
from pypdfium2 import raw

from datamgr.leaks.decode.embedded import Embedded
from datamgr.leaks.decode.pieces import OVERLAP, NoText, Piece, Unreadable, cut

_ONE_AT_A_TIME = threading.RLock()  # PDFium is not safe for threads, even with different documents


def read_pdf(whole: Path | io.BytesIO) -> Iterator[Piece | Embedded]:
    try:
        with _ONE_AT_A_TIME:
            document = pypdfium2.PdfDocument(whole)
        try:
            yield from _read(document)
        finally:
            with _ONE_AT_A_TIME:
                document.close()
    except pypdfium2.PdfiumError:
        raise Unreadable("a PDF that is damaged or needs a password, so not all of it was read") from None


def _read(document: Any) -> Iterator[Piece | Embedded]:
    with _ONE_AT_A_TIME:
        pages, attachments = len(document), document.count_attachments()
    lead, pictured, scanned = "", False, False
    for number in range(pages):
        with _ONE_AT_A_TIME:
            page = document[number]
            text = "\n".join([page.get_textpage().get_text_range(), *_annotations(page)])
            has_image = any(True for _ in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
            page.close()
        pictured, scanned = pictured or has_image, scanned or (has_image and not text.strip())
        yield from cut([text], Piece("", "page", f"page {number + 1}", lead=lead))
        lead = text[-OVERLAP:]
    for number in range(attachments):
        with _ONE_AT_A_TIME:
            data = bytes(document.get_attachment(number).get_data())
        yield Embedded(f"attachment {number + 1}", data)
    if scanned:
        raise Unreadable("a PDF with pages that are only images, which were not read")
    if pictured:
        raise NoText("a PDF whose text was read, but not its images")


def _annotations(page: Any) -> Iterator[str]:
    """Comments, and what was typed into a form."""
    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, number)
        for key in (b"Contents", b"V"):
            size = raw.FPDFAnnot_GetStringValue(annotation, key, None, 0)
            buffer = (ctypes.c_ushort * (size // 2))()
            raw.FPDFAnnot_GetStringValue(annotation, key, buffer, size)
            yield bytes(buffer)[:-2].decode("utf-16-le", "replace")
        raw.FPDFPage_CloseAnnot(annotation)
