from .cells import provenance as provenance
from .figures import draw as draw
from .figures import save_figure as save_figure
from .files import require_writable as require_writable
from .files import write as write
from .html import to_html as to_html
from .json import to_json as to_json
from .terminal import to_text as to_text
