from . import effects as effects
from .cells import Content as Content
from .cells import Source as Source
from .layout import read_table as read_table
from .options import FileOptions as FileOptions
from .options import OptionsWithFile as OptionsWithFile
from .options import file_options as file_options
from .sheet import Sheet as Sheet
