import zipfile
from xml.sax.saxutils import escape


def write_workbook(path, sheets):
    """An OpenDocument file with these rows, by the name of their sheet."""

    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{escape(value)}</text:p></table:table-cell>'
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    def table(name, rows):
        body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
        return f'<table:table table:name="{name}">{body}</table:table>'

    with zipfile.ZipFile(path, "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        tables = "".join(table(*sheet) for sheet in sheets.items())
        file.writestr("content.xml", f"<office:document-content>{tables}</office:document-content>")
    return path
