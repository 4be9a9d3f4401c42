"""Google Drive: files behind a virus-scan notice, refusals sent as 200, and folders."""

import hashlib
import html
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from standins.sites import HTML, Site

DOWNLOAD = "https://drive.usercontent.google.com/download"
_STYLE = "<style>.uc-error-caption,.uc-warning-caption{font-size:16px}</style>"
_REFUSALS = {
    "quota": ("Quota exceeded", "Too many users have viewed or downloaded this file recently."),
    "disabled": ("Can&#39;t download file", "The owner hasn&#39;t given you permission."),
}


@dataclass
class Item:
    id: str
    name: str
    children: list | None = None
    large: bool = False  # too large to scan, so the form and its cookie are needed
    refusal: str | None = None  # quota, disabled or private
    resource_key: str | None = None

    @property
    def link(self):
        where = f"file/d/{self.id}/view" if self.children is None else f"drive/folders/{self.id}"
        return f"https://drive.google.com/{where}?" + (
            f"resourcekey={self.resource_key}" if self.resource_key else "usp=sharing"
        )


class Drive(Site):
    hosts = ("drive.google.com", "drive.usercontent.google.com", "docs.google.com", "accounts.google.com")
    routes = (
        (r"drive\.google\.com/uc", "_uc"),
        (r"drive\.google\.com/embeddedfolderview", "_folder"),
        (r"drive\.usercontent\.google\.com/download", "_download"),
        (r"docs\.google\.com/spreadsheets/d/([^/]+)/export", "_export"),
        (r"(drive\.google\.com/(file|drive)|accounts\.google\.com)/.*", "landing_page"),
    )

    def __init__(self, store):
        super().__init__(store)
        self.items = {}

    def share(self, name, content, **traits):
        """`content` is bytes, or a dict by path for a folder."""
        item = Item("1" + hashlib.sha256(b"%d" % len(self.items)).hexdigest()[:32], name, **traits)
        self.items[item.id] = item
        if isinstance(content, dict):
            tops = {}
            for path, data in content.items():
                top, _, rest = path.partition("/")
                tops[top] = tops.get(top, {}) | {rest: data} if rest else data
            item.children = [self.share(top, inside) for top, inside in tops.items()]
        else:
            self.store.files[f"drive/{item.id}"] = content
        return item

    def _open(self, request):
        item = self.items.get(request.query.get("id"))
        if item and (item.refusal == "private" or item.resource_key != request.query.get("resourcekey")):
            return self.redirect(request, "https://accounts.google.com/ServiceLogin?service=wise")
        return item

    def _uc(self, request):
        self.redirect(
            request, f"{DOWNLOAD}?{urlencode({'id': request.query['id'], 'export': 'download'})}", 303
        )

    def _download(self, request):
        item = self._open(request)
        if item is None:
            return
        if item.large and (request.query.get("uuid"), request.cookies.get("notice")) != ("made-up", "read"):
            fields = {"id": item.id, "export": "download", "confirm": "t", "uuid": "made-up"}
            hidden = "".join(f'<input type="hidden" name="{k}" value="{v}">' for k, v in fields.items())
            form = f'<form id="download-form" action="{DOWNLOAD}"><input type="submit">{hidden}</form>'
            self._page(
                request, "Google Drive - Virus scan warning", form, {"Set-Cookie": "notice=read; Path=/"}
            )
        elif item.refusal:
            title, text = _REFUSALS[item.refusal]
            body = f'<p class="uc-error-caption">Sorry.</p><p class="uc-error-subcaption">{text}</p>'
            self._page(request, f"Google Drive - {title}", body)
        else:
            self._send_item(request, item, item.name)

    def _export(self, request, file):
        self._send_item(request, self.items[file], f"{self.items[file].name}.{request.query['format']}")

    def _send_item(self, request, item, name):
        plain = name.encode("ascii", "replace").decode()
        star = "" if plain == name else f"; filename*=UTF-8''{quote(name)}"
        headers = {
            "Content-Disposition": f'attachment; filename="{plain}"{star}',
            "Last-Modified": "Fri, 06 Jan 2023 00:00:00 GMT",
        }
        self.store.serve_for(request, f"drive/{item.id}", headers, etag=None)

    def _folder(self, request):
        if folder := self._open(request):
            entries = (f'<a href="{c.link}"><div>{html.escape(c.name)}</div></a>' for c in folder.children)
            self._page(request, folder.name, "".join(entries))

    def _page(self, request, title, body, headers=()):
        page = f"<!DOCTYPE html><html><head><title>{title}</title>{_STYLE}</head><body>{body}</body></html>"
        self.reply(request, 200, page, HTML | dict(headers))
