"""A Report as one self-contained web page."""

import base64

import jinja2

from clinbayes.reports.render.cells import cells, checks_table, numeric_columns, provenance, tally
from clinbayes.reports.render.figures import draw, figure_bytes
from clinbayes.reports.report import Figure, Report


def to_html(report: Report, page: bool = True) -> str:
    """A whole page, or with ``page=False`` a fragment for a notebook. All text is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("clinbayes.reports.render", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        report=report,
        page=page,
        provenance=provenance(report),
        cells=cells,
        checks_table=checks_table,
        numeric_columns=numeric_columns,
        tally=tally,
        image=_image,
    )


def _image(figure: Figure) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(figure_bytes(draw(figure.content()), "svg")).decode()
